# lme4's profile intervals and likelihood ratio tests. Run by make_references.R; see README.md.

fit_case <- function(case, reml = FALSE, table = case_data(case)) {
  formula <- case_formula(case)
  if (case$family == "negbin") return(glmmTMB::glmmTMB(formula, table, glmmTMB::nbinom2()))
  if (!grepl("|", case$formula, fixed = TRUE)) return(do.call(glm, list(formula, case_family(case), table)))
  if (case$family == "gaussian") {
    control <- lme4::lmerControl("bobyqa", check.conv.singular = "ignore")
    return(do.call(lme4::lmer, list(formula, table, REML = reml, control = control)))
  }
  control <- lme4::glmerControl("bobyqa", tolPwrss = 1e-12)
  do.call(lme4::glmer, list(formula, table, case_family(case), control = control))
}

# "sd_(Intercept)|id" becomes "sd(Intercept | id)", and "cor_b.a|id" becomes "corr(a, b | id)".
our_names <- function(names) {
  names <- gsub("(Intercept)", "Intercept", names, fixed = TRUE)
  names <- sub("^sd_(.*)\\|(.*)", "sd(\\1 | \\2)", names)
  sub("^cor_(.*)\\.(.*)\\|(.*)", "corr(\\2, \\1 | \\3)", names)
}

by_row <- function(ends, names) setNames(lapply(seq_along(names), \(k) unname(ends[k, ])), names)

# With one random intercept, lme4's theta is the ratio of the two SDs, so it fixes the ICC.
icc_interval <- function(fit) {
  deviance <- update(fit, devFunOnly = TRUE)
  theta <- lme4::getME(fit, "theta")
  excess <- function(t) deviance(t) + 2 * c(logLik(fit)) - qchisq(0.95, 1)
  lower <- if (excess(0) < 0) 0 else uniroot(excess, c(0, theta), tol = 1e-10)$root
  ends <- c(lower, uniroot(excess, c(theta, 100), tol = 1e-10)$root)
  ends^2 / (1 + ends^2)
}

intervals <- function(case) {
  fit <- fit_case(case, reml = TRUE)
  if (case$family == "negbin") {
    ends <- sapply(c("theta", "betadisp"), \(name) exp(confint(TMB::tmbprofile(
      fit$obj, which(names(fit$obj$par) == name), ystep = 0.02, trace = FALSE
    ))))
    group <- names(lme4::VarCorr(fit)$cond)
    return(list(intervals = by_row(t(ends), c(sprintf("sd(Intercept | %s)", group), "shape"))))
  }
  ends <- confint(fit, "theta_", oldNames = FALSE, quiet = TRUE)
  found <- list(intervals = by_row(ends, our_names(rownames(ends))))
  if (case$family == "gaussian" && nrow(ends) == 2) found$icc <- icc_interval(fit_case(case))
  found
}

# Each model is tested against the one before it.
tests <- function(case) {
  fits <- lapply(case$formulas, function(formula) {
    fit_case(modifyList(case, list(formula = formula)), table = case_data(case))
  })
  table <- do.call(anova, c(rev(fits), list(model.names = paste0("m", rev(seq_along(fits))))))
  with(table, list(loglik = logLik, n_parameters = npar, aic = AIC, bic = BIC,
                   statistic = I(Chisq[-1]), df = I(Df[-1]), p_value = I(`Pr(>Chisq)`[-1])))
}

chain <- function(name, data, formulas, ...) {
  c(case(name, data, tail(formulas, 1), ...), list(formulas = formulas))
}

seizure <- "y ~ trt * post + offset(log(weeks)) + (1 | id)"
one_factor <- list(
  case("sleep_slope", "sleepstudy", "Reaction ~ Days + (Days | Subject)"),
  case("sleep_uncorrelated", "sleepstudy", "Reaction ~ Days + (Days || Subject)"),
  case("orthodont_slope", "orthodont", "distance ~ age + (t | Subject)", eval = "t = age - 11"),
  case("radon", "radon", "log_radon ~ floor + log_uranium + (1 | county)"),
  case("blues", "btheb", "bdi ~ bdi_pre + month + (1 | id)"),
  case("pastes_end_at_zero", "pastes", "strength ~ 1 + (1 | cask)"),
  case("oats_blocks", "oats", "yield ~ nitro + (1 | Block)"),
  case("exam_slope", "exam", "normexam ~ standLRT + (standLRT | school)"),
  case("cbpp", "cbpp", "incidence ~ period + (1 | herd)", "binomial", trials = "size", nodes = 1),
  case("seizure", "seizure", seizure, "poisson", nodes = 1),
  case("seizure_negbin", "seizure", seizure, "negbin", nodes = 1)
)
two_factors <- list(
  case("pastes", "pastes", "strength ~ 1 + (1 | batch) + (1 | sample)"),
  case("oats", "oats", "yield ~ nitro + (1 | Block) + (1 | Block:Variety)"),
  case("penicillin", "penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)"),
  case("machines", "machines", "score ~ Machine + (1 | Worker) + (1 | Worker:Machine)")
)
comparisons <- list(
  chain("sleep", "sleepstudy", paste(
    "Reaction ~", c("1 + (Days || Subject)", "Days + (Days || Subject)", "Days + (Days | Subject)")
  )),
  chain("orthodont", "orthodont", paste("distance ~", c("age", "age * Sex"), "+ (1 | Subject)")),
  chain("radon", "radon", paste("log_radon ~", c("floor", "floor + log_uranium"), "+ (1 | county)")),
  chain("oats", "oats", paste("yield ~", c("nitro", "factor(nitro) + Variety"), "+ (1 | Block)")),
  chain("cbpp", "cbpp", paste("incidence ~", c("1", "period"), "+ (1 | herd)"), "binomial",
        trials = "size", nodes = 1),
  chain("seizure", "seizure", c(sub("*", "+", seizure, fixed = TRUE), seizure), "poisson", nodes = 1)
)
# Each adds one variance. lme4 does not allow for the boundary, so its P-value is twice ours.
boundaries <- list(
  chain("sleep", "sleepstudy", paste("Reaction ~ Days +", c("(1 | Subject)", "(Days || Subject)"))),
  chain("radon", "radon", paste("log_radon ~ floor + log_uranium", c("", "+ (1 | county)"))),
  chain("cbpp", "cbpp", paste("incidence ~ period", c("", "+ (1 | herd)")), "binomial",
        trials = "size", nodes = 1)
)
two_factor_boundaries <- list(
  chain("pastes", "pastes", paste("strength ~ 1 + (1 | sample)", c("", "+ (1 | batch)"))),
  chain("oats", "oats", paste("yield ~ nitro + (1 | Block)", c("", "+ (1 | Block:Variety)"))),
  chain("penicillin", "penicillin", paste("diameter ~ 1 + (1 | plate)", c("", "+ (1 | sample)"))),
  chain("machines", "machines", paste("score ~ Machine + (1 | Worker)", c("", "+ (1 | Worker:Machine)")))
)

write_references(
  "profiles", c("lme4", "glmmTMB", "TMB"),
  comparisons = fit_all(comparisons, tests), boundaries = fit_all(boundaries, tests),
  two_factor_boundaries = fit_all(two_factor_boundaries, tests),
  cases = fit_all(one_factor, intervals), two_factors = fit_all(two_factors, intervals)
)
