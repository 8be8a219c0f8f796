# Fit request.json to data.csv, and write the time and the estimates to answer.json.

request <- jsonlite::read_json("request.json")
data <- read.csv("data.csv", stringsAsFactors = TRUE)
formula <- as.formula(request$formula)
library(request$peer, character.only = TRUE)

fit <- switch(request$peer,
  geepack = function() {
    data$cluster <- data[[request$cluster]]
    model <- geeglm(formula, request$family, data, id = cluster, corstr = request$correlation)
    list(coef = coef(model), se = sqrt(diag(vcov(model))))
  },
  lme4 = function() {
    is_linear <- request$family == "gaussian"
    model <- if (is_linear) lmer(formula, data) else glmer(formula, data, request$family, nAGQ = request$nodes)
    if (request$profile) confint(model, parm = "theta_", quiet = TRUE)
    list(coef = fixef(model), se = sqrt(diag(as.matrix(vcov(model)))))
  },
  glmmTMB = function() {
    model <- glmmTMB(formula, data, request$family)
    list(coef = fixef(model)$cond, se = sqrt(diag(vcov(model)$cond)))
  },
  mmrm = function() {
    model <- mmrm(update(formula, sprintf("~ . + us(%s | %s)", request$time, request$cluster)), data)
    list(coef = coef(model), se = sqrt(diag(vcov(model))))
  },
  rstanarm = function() {
    family <- if (request$family == "negbin") neg_binomial_2() else request$family
    model <- stan_glmer(formula, data, family, cores = parallel::detectCores(),
                        seed = request$seed, refresh = 0)
    draws <- as.matrix(model)[, names(fixef(model))]
    list(coef = colMeans(draws), se = apply(draws, 2, sd), draws = as.array(model))
  }
)

times <- c()
while (sum(times) < 2 && length(times) < 25) {
  start <- Sys.time()
  answer <- fit()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
if (!is.null(answer$draws)) answer$ess <- min(apply(answer$draws, 3, posterior::ess_bulk))
answer$draws <- NULL
answer$seconds <- median(times)
jsonlite::write_json(answer, "answer.json", auto_unbox = TRUE, digits = NA)
