# Linear models with correlated errors: nlme's fits, and mmrm's, which add degrees of freedom.

nlme_fit <- function(case, table) {
  form <- function(left) as.formula(sprintf("~ %s | %s", left, case$cluster))
  table$occasion <- if (is.null(case$time)) 1 else as.integer(factor(table[[case$time]]))
  correlation <- switch(case$correlation,
    exchangeable = nlme::corCompSymm(form = form(1)),
    ar1 = (if (case$signed %||% TRUE) nlme::corAR1 else nlme::corCAR1)(0.5, form = form(case$time)),
    unstructured = nlme::corSymm(form = form("occasion"))
  )
  fit <- nlme::gls(
    as.formula(case$formula), table, correlation,
    weights = if (case$correlation == "unstructured") nlme::varIdent(form = ~ 1 | occasion),
    method = if (case$reml) "REML" else "ML",
    control = nlme::glsControl(opt = "optim", msTol = 1e-14, msMaxIter = 1000, apVar = FALSE)
  )
  sigma <- fit$sigma
  if (case$correlation == "unstructured") {
    ratios <- coef(fit$modelStruct$varStruct, unconstrained = FALSE, allCoef = TRUE)
    sigma <- sigma * ratios[order(as.integer(names(ratios)))]
  }
  # Under ML, nlme multiplies the covariance by n / (n - p).
  shrink <- if (case$reml) 1 else 1 - length(coef(fit)) / nrow(table)
  list(
    coef = as.list(coef(fit)), se = as.list(sqrt(diag(vcov(fit)) * shrink)), sigma = unname(sigma),
    alpha = if (is.null(correlation)) 0 else unname(coef(fit$modelStruct$corStruct, FALSE)),
    loglik = c(logLik(fit))
  )
}

mmrm_fit <- function(case, table) {
  table$occasion <- factor(table[[case$time]])
  table$subject <- factor(table[[case$cluster]])
  structure <- c(exchangeable = "cs", ar1 = "ar1", unstructured = "us")[[case$correlation]]
  fit <- mmrm::mmrm(
    as.formula(sprintf("%s + %s(occasion | subject)", case$formula, structure)), table,
    reml = case$reml, optimizer = "nlminb", optimizer_control = list(rel.tol = 1e-12, sing.tol = 1e-20)
  )
  V <- mmrm::VarCorr(fit)
  kept <- if (structure == "us") TRUE else 1
  X <- model.matrix(as.formula(case$formula), table)
  last <- diag(ncol(X))[attr(X, "assign") == max(attr(X, "assign")), , drop = FALSE]
  joint <- mmrm::df_md(fit, last)
  list(
    coef = as.list(coef(fit)), se = as.list(sqrt(diag(vcov(fit)))), loglik = c(logLik(fit)),
    sigma = unname(sqrt(diag(V)))[kept], alpha = cov2cor(V)[lower.tri(V)][kept],
    df = as.list(summary(fit)$coefficients[, "df"]),
    prediction_df = unname(apply(X[1:5, ], 1, function(x) mmrm::df_1d(fit, x)$df)),
    joint = list(size = joint$num_df, f = joint$f_stat, df = joint$denom_df)
  )
}

both <- function(package, data, formula, cluster, time, correlations, ...) {
  grid <- expand.grid(correlation = correlations, reml = c(TRUE, FALSE), stringsAsFactors = FALSE)
  Map(function(correlation, reml) {
    name <- paste(package, data, correlation, if (reml) "reml" else "ml", sep = "-")
    Filter(Negate(is.null), case(name, data, formula, package = package, cluster = cluster,
                                 time = time, correlation = correlation, reml = reml, ...))
  }, grid$correlation, grid$reml, USE.NAMES = FALSE)
}

three <- c("exchangeable", "ar1", "unstructured")
cases <- c(
  both("nlme", "orthodont", "distance ~ age * Sex", "Subject", "age", c("independence", three), signed = FALSE),
  both("nlme", "ovary", "follicles ~ Time + square", "Mare", "Time", "ar1", signed = FALSE, eval = "square = Time * Time"),
  both("nlme", "bodyweight", "weight ~ Time * factor(Diet)", "Rat", "Time", three[1:2], signed = FALSE),
  both("nlme", "ratpups", "weight ~ sex + Lsize", "Litter", NULL, "exchangeable"),
  both("nlme", "dietox", "Weight ~ Time + Cu", "Pig", "Time", three[1:2]),
  both("mmrm", "sleepstudy", "Reaction ~ Days", "Subject", "Days", three),
  both("mmrm", "orthodont", "distance ~ Sex * factor(age)", "Subject", "age", "unstructured"),
  both("mmrm", "btheb", "bdi ~ bdi_pre + treatment * factor(month)", "id", "month", three[-2]),
  both("mmrm", "fev", "FEV1 ~ RACE + SEX + ARMCD * AVISIT", "USUBJID", "AVISIT", three[-2])
)

fits <- fit_all(cases, function(case) {
  table <- case_data(case)
  c(list(n_obs = nrow(table)), get(paste0(case$package, "_fit"))(case, table))
})
write_references("gls", c("nlme", "mmrm"), cases = fits)
