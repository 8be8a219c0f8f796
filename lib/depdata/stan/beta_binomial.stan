// y_i ~ Binomial(n_i, p_i) and p_i ~ Beta(rho mu, rho (1 - mu)).
data {
  int<lower=1> m;
  array[m] int<lower=0> n;
  array[m] int<lower=0> y;
  vector<lower=0>[2] spread_prior;
}
parameters {
  real<lower=0, upper=1> mu;
  // The SD of the p_i, as a share of the largest possible. Its floor keeps rho below 10^10,
  // past which the likelihood is lost to rounding.
  real<lower=1e-5, upper=1> spread;
}
transformed parameters {
  real rho = 1 / square(spread) - 1;
}
model {
  mu ~ beta(1, 1);
  spread ~ beta(spread_prior[1], spread_prior[2]);
  y ~ beta_binomial(n, rho * mu, rho * (1 - mu));  // with the p_i integrated out
}
generated quantities {
  vector[m] p;  // drawn from its beta posterior, given mu and rho
  for (i in 1:m) {
    p[i] = beta_rng(rho * mu + y[i], rho * (1 - mu) + n[i] - y[i]);
  }
}
