// Y_ij ~ Normal(theta_i, sigma_i^2) and theta_i ~ Normal(mu, tau^2 sigma^2), for standardized Y.
// Either every sigma_i is sigma, or log sigma_i ~ Normal(log sigma, s_sigma^2).
data {
  int<lower=2> m;                 // groups
  vector<lower=1>[m] n;           // each group's size,
  vector[m] y_bar;                // mean,
  vector<lower=0>[m] within;      // and sum of squares about that mean
  int<lower=0, upper=1> varying;  // does each group have its own sigma_i?
  real<lower=0> s_sigma_scale;
}
parameters {
  real mu;
  real<lower=0> sigma;
  real<lower=0> tau;
  array[varying] real<lower=0> s_sigma;
  vector[varying ? m : 0] z;      // log sigma_i, standardized
}
transformed parameters {
  vector[m] sigma_group = varying ? sigma * exp(s_sigma[1] * z) : rep_vector(sigma, m);
}
model {
  mu ~ normal(0, 2.5);
  sigma ~ exponential(1);
  tau ~ cauchy(0, 1);
  s_sigma ~ normal(0, s_sigma_scale);
  z ~ std_normal();

  // With theta_i integrated out, the data enter through each group's mean and spread.
  y_bar ~ normal(mu, sqrt(square(tau * sigma) + square(sigma_group) ./ n));
  target += -dot_product(n - 1, log(sigma_group)) - sum(within ./ square(sigma_group)) / 2;
}
generated quantities {
  vector[m] theta;                // drawn from its normal posterior, given the rest
  for (i in 1:m) {
    real noise = square(sigma_group[i]) / n[i];
    real kept = square(tau * sigma) / (square(tau * sigma) + noise);
    theta[i] = normal_rng(mu + kept * (y_bar[i] - mu), sqrt(kept * noise));
  }
}
