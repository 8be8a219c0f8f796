# lmerTest's degrees of freedom for real and generated data. See README.md.
set.seed(as.integer(Sys.getenv("R_SEED", 1)))
n_generated <- as.integer(Sys.getenv("R_CASES", 24))

generated <- function(number) {
  m <- sample(c(6, 8, 12, 25), 1)
  id <- rep(seq_len(m), sample(3:12, m, replace = TRUE))
  n <- length(id)
  table <- data.frame(
    id, arm = c("a", "b", "c")[id %% 3 + 1], visit = sample(rep_len(c("u", "v", "w"), n)),
    x = round(rnorm(n, 5) + sample(c(0, 1, 5), 1) * rnorm(m)[id], 2)
  )
  sds <- sample(c(0, 0.3, 1, 3), 2, replace = TRUE)
  table$y <- round(rnorm(n) + sds[1] * rnorm(m)[id] + sds[2] * rnorm(m)[id] * (table$x - 5) / 3, 2)
  random <- sample(c("(1 | id)", "(x | id)", "(x || id)"), 1)
  c(
    case(paste0("generated_", number), "", paste("y ~ arm + visit + x +", random)),
    list(reml = number %% 4 > 0, table = as.list(table))
  )
}

cases <- c(list(
  case("sleep_slope", "sleepstudy", "Reaction ~ Days + (Days | Subject)"),
  case("sleep_centred", "sleepstudy", "Reaction ~ scale(Days) + (Days | Subject)"),
  case("sleep_ml", "sleepstudy", "Reaction ~ Days + (1 | Subject)", reml = FALSE),
  case("sleep_uneven", "sleepstudy", "Reaction ~ poly(Days, 2) + (Days || Subject)", query = "Reaction < 370"),
  case("pigs", "dietox", "Weight ~ Cu * Time + Evit + (Time | Pig)"),
  case("exam", "exam", "normexam ~ standLRT + sex + schgend + (standLRT | school)"),
  case("radon", "radon", "log_radon ~ floor + log_uranium + (1 | county)"),
  case("blues", "btheb", "bdi ~ factor(month) * treatment + (1 | id)"),
  case("schizophrenia", "schizophrenia", "imps79 ~ TxDrug * SqrtWeek + (SqrtWeek | id)")
), lapply(seq_len(n_generated), generated))

fit <- function(case) {
  table <- if (is.null(case$table)) case_data(case) else as.data.frame(case$table)
  tight <- lme4::lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10), check.conv.singular = "ignore")
  fitted <- function(reml) {
    do.call(lmerTest::lmer, list(as.formula(case$formula), table, REML = reml, control = tight))
  }
  model <- fitted(case$reml %||% TRUE)
  X <- model.matrix(model)
  term <- attr(X, "assign")
  labels <- attr(terms(model), "term.labels")
  joint <- lapply(seq_along(labels), function(k) {
    L <- diag(ncol(X))[term == k, , drop = FALSE]
    # The same hypothesis, with each of a factor's other levels as the reference.
    recoded <- lapply(seq_len(nrow(L)), function(j) {
      replace(sweep(L, 2, L[j, ]), row(L) == j, -L[j, ])
    })
    I(sapply(c(list(L), recoded), function(L) lmerTest::contestMD(model, L)$DenDF))
  })
  list(
    loglik = as.numeric(logLik(model)), aic = AIC(fitted(FALSE)),
    df = I(unname(coef(summary(model))[, "df"])), joint = setNames(joint, labels),
    prediction_df = I(lmerTest::contest(model, X[1:5, ], joint = FALSE)$df)
  )
}

write_references("satterthwaite", c("lme4", "lmerTest"), cases = fit_all(cases, fit))
