# Mixed models by maximum likelihood, from lme4 and glmmTMB. Run by make_references.R.

library(lme4)
library(glmmTMB)

tight <- list(rhobeg = 0.02, rhoend = 1e-10, maxfun = 1e6)

# Refuse a fit that one more Newton step would move by 1e-4 of a standard error.
check_converged <- function(gradient, hessian) {
  covariance <- solve(hessian)
  stopifnot(abs(covariance %*% gradient) < 1e-4 * sqrt(diag(covariance)))
}

summarise <- function(table, coef, cov, re_cov, modes, mode_sds, ...) {
  first <- setNames(1:5, rownames(modes)[1:5])
  by_cluster <- function(values) {
    lapply(first, function(i) as.list(setNames(unlist(values[i, ]), colnames(modes))))
  }
  list(
    n_obs = nrow(table), n_clusters = nrow(modes),
    coef = as.list(coef), se = as.list(sqrt(diag(as.matrix(cov)))),
    re_sd = as.list(sqrt(diag(re_cov))), re_corr = correlation_pairs(cov2cor(re_cov)), ...,
    ranef = by_cluster(modes), ranef_sd = by_cluster(mode_sds)
  )
}

summarise_lme4 <- function(fit, table, ...) {
  stopifnot(!isSingular(fit))
  # The derivatives are those of the deviance, which is minus twice the log-likelihood.
  with(fit@optinfo$derivs, check_converged(gradient / 2, Hessian / 2))
  modes <- ranef(fit, condVar = TRUE)[[1]]
  variances <- apply(attr(modes, "postVar"), 3, function(block) diag(as.matrix(block)))
  sds <- matrix(sqrt(variances), nrow(modes), byrow = TRUE)
  summarise(table, fixef(fit), vcov(fit), VarCorr(fit)[[1]], modes, sds, ...)
}

fit_lmer <- function(case, table) {
  control <- lmerControl(optimizer = "bobyqa", optCtrl = tight, calc.derivs = TRUE)
  fit <- lmer(case_formula(case), table, REML = case$reml, control = control)
  summarise_lme4(fit, table, sigma = sigma(fit), loglik = c(logLik(fit)))
}

fit_glmer <- function(case, table) {
  control <- glmerControl(optimizer = "bobyqa", optCtrl = tight, tolPwrss = 1e-13,
                          calc.derivs = TRUE)
  fit <- glmer(case_formula(case), table, case_family(case), nAGQ = case$nodes, control = control)
  # With several nodes lme4 measures the log-likelihood from that of the saturated model.
  y <- getME(fit, "y")
  trials <- weights(fit)
  saturated <- switch(case$family, poisson = dpois(y, y, log = TRUE),
                      binomial = dbinom(round(y * trials), trials, y, log = TRUE))
  summarise_lme4(fit, table, loglik = c(logLik(fit)) + (case$nodes > 1) * sum(saturated))
}

# nlminb alone stops short of the precision that we need.
nlminb_then_newton <- function(par, fn, gr, ...) {
  found <- nlminb(par, fn, gr)
  hessian <- optimHess(found$par, fn, gr)
  for (step in 1:4) found$par <- found$par - solve(hessian, c(gr(found$par)))
  check_converged(c(gr(found$par)), hessian)
  found$objective <- fn(found$par)
  found
}

fit_glmmtmb <- function(case, table) {
  family <- if (case$family == "negbin") nbinom2() else case_family(case)
  fit <- glmmTMB(case_formula(case), table, family,
                 control = glmmTMBControl(optimizer = nlminb_then_newton, optCtrl = list()))
  modes <- ranef(fit)$cond[[1]]
  # glmmTMB's own conditional SDs add the uncertainty of the fixed parameters; lme4's do not.
  curvature <- fit$obj$env$spHess(fit$fit$parfull, random = TRUE)
  sds <- matrix(sqrt(diag(solve(as.matrix(curvature)))), nrow(modes), byrow = TRUE)
  c(summarise(table, fixef(fit)$cond, vcov(fit)$cond, VarCorr(fit)$cond[[1]], modes, sds,
              loglik = c(logLik(fit))),
    shape = if (case$family == "negbin") sigma(fit))
}

results <- function(case) {
  in_lme4 <- if (case$family == "gaussian") fit_lmer else fit_glmer
  fit <- switch(case$package, lme4 = in_lme4, glmmTMB = fit_glmmtmb)
  fit(case, case_data(case))
}

linear <- function(name, ...) {
  list(case(paste0(name, "_reml"), ..., package = "lme4", nodes = 1, reml = TRUE),
       case(paste0(name, "_ml"), ..., package = "lme4", nodes = 1, reml = FALSE))
}
by_lme4 <- function(..., nodes) list(case(..., package = "lme4", nodes = nodes, reml = FALSE))
by_glmmtmb <- function(...) list(case(..., package = "glmmTMB", nodes = 1, reml = FALSE))

ticks <- "TICKS ~ YEAR * altitude + (1 | BROOD)"
altitude <- "altitude = (HEIGHT - 462) / 36"
toenail <- "outcome ~ treatment * time + (1 | patientID)"
ohio <- "resp ~ age + smoke + (1 | id)"
cbpp <- "incidence ~ period + (1 | herd)"
seizure <- "y ~ trt * post + offset(log(weeks)) + (1 | id)"
seizure_slope <- "y ~ trt * post + offset(log(weeks)) + (1 + post | id)"
owls <- "SiblingNegotiation ~ FoodTreatment * SexParent + offset(log(BroodSize)) + (1 | Nest)"
owls_slope <-
  "SiblingNegotiation ~ FoodTreatment + hour + offset(log(BroodSize)) + (1 + hour | Nest)"

cases <- c(
  linear("sleepstudy_intercept", "sleepstudy", "Reaction ~ Days + (1 | Subject)"),
  linear("sleepstudy_slope", "sleepstudy", "Reaction ~ Days + (1 + Days | Subject)"),
  linear("radon", "radon", "log_radon ~ floor + log_uranium + (1 | county)"),
  linear("exam_slope", "exam", "normexam ~ standLRT + sex + schgend + (1 + standLRT | school)"),
  linear("btheb_dropout", "btheb", "bdi ~ bdi_pre + treatment + month + (1 | id)"),
  linear("dietox_three_effects", "dietox", "Weight ~ Cu + t + t2 + (1 + t + t2 | Pig)",
         eval = "t = (Time - 6.5) / 3.5\nt2 = t * t"),
  by_lme4("toenail_quadrature", "toenail", toenail, "binomial", nodes = 100),
  by_lme4("ohio_quadrature", "ohio", ohio, "binomial", nodes = 50),
  by_lme4("ohio_probit_quadrature", "ohio", ohio, "binomial", "probit", nodes = 50),
  by_lme4("contraception_quadrature", "contraception",
          "use ~ urban + age + livch + (1 | district)", "binomial", nodes = 25),
  by_lme4("cbpp_quadrature", "cbpp", cbpp, "binomial", trials = "size", nodes = 25),
  by_lme4("cbpp_probit_quadrature", "cbpp", cbpp, "binomial", "probit", trials = "size",
          nodes = 25),
  by_lme4("ticks_quadrature", "ticks", ticks, "poisson", eval = altitude, nodes = 25),
  by_lme4("seizure_quadrature", "seizure", seizure, "poisson", nodes = 25),
  by_lme4("owls_quadrature", "owls", owls, "poisson", nodes = 25),
  by_lme4("cbpp_laplace", "cbpp", cbpp, "binomial", trials = "size", nodes = 1),
  by_lme4("ticks_laplace", "ticks", ticks, "poisson", eval = altitude, nodes = 1),
  by_lme4("seizure_slope_laplace", "seizure", seizure_slope, "poisson", nodes = 1),
  by_glmmtmb("toenail_laplace", "toenail", toenail, "binomial"),
  # glmer's Laplace uses the expected curvature, which is not the observed one under a probit link.
  by_glmmtmb("respiratory_probit_laplace", "respiratory",
             "outcome ~ center + treat + baseline + (1 | id)", "binomial", "probit"),
  by_glmmtmb("contraception_slope_laplace", "contraception",
             "use ~ urban + age + livch + (1 + urban | district)", "binomial"),
  by_glmmtmb("ticks_negbin", "ticks", ticks, "negbin", eval = altitude),
  by_glmmtmb("owls_negbin", "owls", owls, "negbin"),
  by_glmmtmb("salamanders_negbin", "salamanders", "count ~ spp + mined + (1 | site)", "negbin"),
  by_glmmtmb("seizure_negbin", "seizure", seizure, "negbin"),
  by_glmmtmb("owls_slope_negbin", "owls", owls_slope, "negbin", eval = "hour = ArrivalTime - 25")
)

write_references("glmm", c("lme4", "glmmTMB", "TMB"), cases = fit_all(cases, results))
