// A generalized linear mixed model with any number of nested or crossed random terms.
// Rows that share their predictors and clusters arrive merged into one cell.
functions {
  // Standardized effects z ~ Normal(0, 1), written so that `raw` is close to standard normal in
  // the posterior too, given a normal stand-in for the likelihood. With no information this is
  // the non-centred form; with plenty, the centred one. It changes the geometry, not the model.
  vector standardized_lp(vector raw, real sd, vector information, vector pull) {
    vector[rows(raw)] spread = inv_sqrt(1 + square(sd) * information);
    vector[rows(raw)] z = spread .* (raw + sd * (spread .* pull));
    target += -0.5 * dot_self(z) + sum(log(spread));  // the prior, and the Jacobian
    return z;
  }

  // The prior of an SD: half-t by default, and exponential if it has been given a mean.
  real spread_lpdf(vector sd, real given_mean) {
    if (given_mean > 0) return exponential_lupdf(sd | 1 / given_mean);
    return student_t_lupdf(sd | 3, 0, 1);
  }
}
data {
  int<lower=0, upper=5> family;  // none (the prior), Gaussian, logit, probit, Poisson, negbin
  int C;                         // cells
  int P;                         // coefficients
  int K;                         // columns of Z, over all terms
  int U;                         // random effects, stacked column by column
  array[K] int<lower=1, upper=U> start;    // where each column's effects begin,
  array[K] int<lower=1, upper=U> levels;   // how many there are,
  array[K] int<lower=1, upper=K> first;    // and the first column of its term

  vector[C] base;                // the linear predictor is base + X beta + Z u,
  matrix[C, P] X;
  vector[C * K] Z_value;         // with Z stored by sparse rows
  array[C * K] int<lower=1, upper=U> Z_column;
  array[C + 1] int Z_start;

  array[C] int<lower=1> n;       // rows, or trials, in each cell
  array[C] int<lower=0> total;   // discrete responses: their sum
  vector[C] average;             // Gaussian responses: their mean,
  real within;                   // and the sum of squares about those means
  int V;                         // counts: the distinct values, and how often each occurs
  vector[V] value;
  vector[V] frequency;

  matrix[P, P] prior_rows;       // prior_rows * beta ~ t(prior_df, prior_centre, 1)
  vector[P] prior_centre;
  vector[P] prior_df;
  real sd_mean;                  // zero for the default prior
  real noise_mean;               // likewise
  int<lower=0, upper=1> D;       // is there a sigma, or a negative binomial shape?
  int<lower=0, upper=1> inverted;  // is `noise` 1 / sqrt(shape), and not sigma or the shape itself?
  int R;                         // LKJ priors, as beta priors on R partial correlations
  vector[R] lkj_shape;

  vector[K] sd_guess;            // chains start near these
  real noise_guess;
  vector[U] information;         // the stand-in: each effect's precision, and its precision
  vector[U] pull;                // times mean, which falls with beta and with earlier effects
  matrix[U, P] pull_by_beta;
  int E;
  vector[E] earlier_value;
  array[E] int<lower=1, upper=U> earlier_column;
  array[U + 1] int earlier_start;
}
transformed data {
  vector[C] size = to_vector(n);
  vector[C] events = to_vector(total);
  vector[C] log_size = log(size);
  vector[C] inv_root_size = inv_sqrt(size);
  real largest_shape = 1e12;     // Poisson in effect; past it, the gradient is lost to rounding
}
parameters {
  vector[P] beta;
  vector<lower=0>[K] relative_sd;
  vector<lower=-1, upper=1>[R] partial;
  vector<lower=0>[D] relative_noise;
  vector[U] raw;
}
transformed parameters {
  vector[K] sd = sd_guess .* relative_sd;
  vector[D] noise = noise_guess * relative_noise;
  vector[D] dispersion = noise;             // sigma, or the shape
  if (inverted) dispersion = inv(square(noise) + 1 / largest_shape);
  matrix[K, K] root = rep_matrix(0, K, K);  // Cholesky factor of the effects' covariance
  vector[U] u = rep_vector(0, U);
  {
    array[K] vector[max(levels)] z;
    vector[U] net_pull = pull - pull_by_beta * beta;
    int pair = 0;
    for (k in 1:K) {
      int m = levels[k];
      vector[m] own_information = segment(information, start[k], m);
      vector[m] own_pull = segment(net_pull, start[k], m);
      vector[m] given_earlier = rep_vector(0, m);
      root[k, k] = sd[k];
      for (l in first[k]:(k - 1)) {
        pair += 1;
        root[k, l] = root[k, k] * partial[pair];
        root[k, k] *= sqrt(1 - square(partial[pair]));
        given_earlier += root[k, l] * z[l, 1:m];
      }
      if (k > 1 && E > 0) {
        own_pull -= segment(csr_matrix_times_vector(U, U, earlier_value, earlier_column,
                                                    earlier_start, u), start[k], m);
      }
      if (first[k] < k) own_pull -= own_information .* given_earlier;
      z[k, 1:m] = standardized_lp(segment(raw, start[k], m), root[k, k], own_information, own_pull);
      u[start[k]:(start[k] + m - 1)] = given_earlier + root[k, k] * z[k, 1:m];
    }
  }
}
model {
  vector[C] rest = base + csr_matrix_times_vector(C, U, Z_value, Z_column, Z_start, u);

  prior_centre ~ student_t(prior_df, prior_rows * beta, 1);
  sd ~ spread(sd_mean);
  if (R > 0) (1 + partial) / 2 ~ beta(lkj_shape, lkj_shape);
  noise ~ spread(noise_mean);

  if (family == 1) {
    average ~ normal_id_glm(X, rest, beta, dispersion[1] * inv_root_size);
    target += -(sum(n) - C) * log(dispersion[1]) - within / (2 * square(dispersion[1]));
  } else if (family == 2) {
    total ~ binomial_logit_glm(n, X, rest, beta);
  } else if (family == 3) {
    vector[C] eta = rest + X * beta;
    target += dot_product(events, log(Phi(eta))) + dot_product(size - events, log(Phi(-eta)));
  } else if (family == 4) {
    total ~ poisson_log_glm(X, rest + log_size, beta);
  } else if (family == 5) {
    real shape = dispersion[1];
    vector[C] log_odds = rest + X * beta - log(shape);
    target += -dot_product(frequency, lbeta(value + 1, shape) + log(value + shape))
              + dot_product(events, log_odds)
              - dot_product(events + shape * size, log1p_exp(log_odds));
  }
}
