// y_bar_i ~ Normal(theta_i, se_i^2) with se_i known, and theta_i ~ Normal(mu, sigma_u^2).
data {
  int<lower=1> m;                 // groups
  vector[m] y_bar;                // each group's mean,
  vector<lower=0>[m] se;          // and its standard error
  int<lower=0, upper=1> centred;  // which of the two forms to sample
}
parameters {
  real mu;
  real<lower=0> sigma_u;
  vector[m] raw;                  // theta itself if centred, and otherwise theta standardized
}
transformed parameters {
  vector[m] theta = centred ? raw : mu + sigma_u * raw;
}
model {
  mu ~ normal(0, 2.5);
  sigma_u ~ exponential(1);
  if (centred) {
    raw ~ normal(mu, sigma_u);
  } else {
    raw ~ normal(0, 1);
  }
  y_bar ~ normal(theta, se);
}
generated quantities {
  real theta_new = normal_rng(mu, sigma_u);  // the mean of a group not yet seen
}
