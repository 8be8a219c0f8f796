# Posterior summaries from rstanarm, under its default priors. Run by make_references.R.

library(rstanarm)

summarise <- function(draws) {
  list(mean = mean(draws), sd = sd(draws), mcse = posterior::mcse_mean(draws),
       mcse_sd = posterior::mcse_sd(draws))
}

results <- function(case) {
  table <- case_data(case)
  family <- if (case$family == "negbin") neg_binomial_2() else case_family(case)
  fit <- stan_glmer(case_formula(case), table, family, chains = 4, cores = 1, warmup = 500,
                    iter = 500 + case$num_save, seed = 1, refresh = 0)
  draws <- as.array(fit)
  parameter <- function(name) summarise(draws[, , name])
  entry <- function(group, a, b) draws[, , sprintf("Sigma[%s:%s,%s]", group, a, b)]
  effects <- fit$glmod$reTrms$cnms
  groups <- setNames(nm = names(effects))
  sds <- function(group) {
    lapply(setNames(nm = effects[[group]]), function(a) summarise(sqrt(entry(group, a, a))))
  }
  correlation <- function(group) {
    a <- effects[[group]][1]
    b <- effects[[group]][2]
    rho <- entry(group, b, a) / sqrt(entry(group, a, a) * entry(group, b, b))
    setNames(list(summarise(rho)), paste(a, b, sep = ","))
  }
  diagnostics <- list(
    max_rhat = max(apply(draws, 3, posterior::rhat)),
    min_ess = min(apply(draws, 3, posterior::ess_bulk)),
    divergences = rstan::get_num_divergent(fit$stanfit)
  )
  stopifnot(diagnostics$max_rhat < 1.01, diagnostics$divergences == 0)
  c(
    list(n_obs = nrow(table), coef = lapply(setNames(nm = names(fixef(fit))), parameter),
         re_sd = lapply(groups, sds),
         re_corr = lapply(groups[lengths(effects) == 2], correlation)),
    switch(case$family, gaussian = list(sigma = parameter("sigma")),
           negbin = list(shape = parameter("reciprocal_dispersion"))),
    list(diagnostics = diagnostics)
  )
}

ticks <- "TICKS ~ YEAR * altitude + (1 | BROOD)"
altitude <- "altitude = (HEIGHT - 462) / 36"

cases <- list(
  case("cbpp_trials", "cbpp", "incidence ~ period + (1 | herd)", "binomial", trials = "size",
       num_save = 5000),
  case("sleepstudy_slope", "sleepstudy", "Reaction ~ Days + (1 + Days | Subject)", num_save = 2500),
  case("penicillin_crossed", "penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)",
       num_save = 2500),
  case("ticks_poisson", "ticks", ticks, "poisson", eval = altitude, num_save = 2500),
  case("ticks_negbin", "ticks", ticks, "negbin", eval = altitude, num_save = 2000),
  case("polls", "polls", "bush ~ edu + age + female + black + (1 | state)", "binomial",
       num_save = 1500)
)

write_references("bayes", c("rstanarm", "rstan", "posterior"), cases = fit_all(cases, results))
