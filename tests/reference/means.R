# emmeans' adjusted means and comparisons, where it defines them as depdata does. See README.md.
suppressMessages(library(emmeans))
emm_options(lmer.df = "satterthwaite", lmerTest.limit = 1e5)

cases <- list(
  case("orthodont", "orthodont", "distance ~ age * Sex + (age | Subject)", by = "Sex", at = list(age = c(8, 14))),
  case("oats", "oats", "yield ~ Variety * factor(nitro) + (1 | Block)", by = "nitro"),
  case("machines", "machines", "score ~ Machine + (Machine | Worker)", by = "Machine"),
  case("ratpups", "ratpups", "weight ~ Treatment * sex + Lsize + (1 | Litter)", by = c("Treatment", "sex")),
  case("pigs", "dietox", "Weight ~ Cu * Time + Evit + (Time | Pig)", by = "Cu", at = list(Time = c(4, 12))),
  case("exam", "exam", "normexam ~ standLRT * schgend + (1 | school)", by = "schgend"),
  case("pigs_gee", "dietox", "Weight ~ Cu * Time + Evit", cluster = "Pig", correlation = "exchangeable", by = "Cu"),
  case("wheeze_gee", "ohio", "resp ~ factor(age) * smoke", "binomial", cluster = "id",
       correlation = "exchangeable", by = "age", at = list(smoke = c(0, 1))),
  case("contraception_gee", "contraception", "use ~ livch + urban + age", "binomial", cluster = "district",
       correlation = "independence", by = "livch", counterfactual = TRUE),
  case("herds", "cbpp", "incidence ~ factor(period) + (1 | herd)", "binomial", trials = "size", nodes = 15, by = "period"),
  case("salamanders", "salamanders", "count ~ spp + mined + (1 | site)", "poisson", nodes = 15, by = "spp", counterfactual = TRUE)
)

fit_model <- function(case, table) {
  formula <- case_formula(case)
  if (!is.null(case$cluster)) {
    table <- table[order(table[[case$cluster]]), ]
    return(do.call(geepack::geeglm, list(
      formula, case_family(case), table, id = table[[case$cluster]], corstr = case$correlation,
      control = geepack::geese.control(epsilon = 1e-10)
    )))
  }
  if (case$family == "gaussian") {
    tight <- lme4::lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10))
    return(do.call(lmerTest::lmer, list(formula, table, control = tight)))
  }
  tight <- lme4::glmerControl("bobyqa", tolPwrss = 1e-12, optCtrl = list(rhoend = 1e-10))
  do.call(lme4::glmer, list(formula, table, case_family(case), control = tight, nAGQ = case$nodes))
}

# By position, since the names of emmeans' columns change with the scale and the reference.
stored <- function(result, keys, adjust) {
  table <- as.data.frame(summary(result, infer = TRUE, type = "response", adjust = adjust))
  se <- which(names(table) == "SE")
  numbers <- setNames(table[se + c(-1, 0, 2, 3)], c("estimate", "se", "lower", "upper"))
  lapply(c(lapply(table[keys], as.character), numbers, list(p_value = table$p.value)), I)
}

fit <- function(case) {
  table <- case_data(case)
  model <- fit_model(case, table)
  at <- names(case$at)
  options <- list(model, data = table)
  if (!is.null(case$cluster)) options <- c(options, vcov.method = "robust", df = Inf)
  # With no list of values, emmeans would set a numeric column of `by` to its mean.
  values <- c(case$at, lapply(Filter(is.numeric, table[case$by]), function(x) sort(unique(x))))
  if (isTRUE(case$counterfactual)) {
    means <- emmeans(do.call(ref_grid, c(options, counterfactuals = case$by)), case$by)
  } else {
    grid <- do.call(ref_grid, c(options, list(at = values)))
    means <- emmeans(grid, rev(case$by), by = at, weights = "proportional")
  }
  # regrid would replace Satterthwaite's degrees of freedom, and a linear model has no need of it.
  moved <- function(link) if (case$family == "gaussian") means else regrid(regrid(means), link)
  compared <- function(scale, method, adjust) {
    on_scale <- moved(c(difference = "none", ratio = "log", odds_ratio = "logit")[[scale]])
    result <- stored(contrast(on_scale, method, by = at), c("contrast", at), adjust)
    list(scale = scale, all_pairs = method == "revpairwise", adjust = adjust, table = result)
  }
  comparisons <- list(
    compared("difference", "revpairwise", "tukey"), compared("difference", "revpairwise", "holm"),
    compared("difference", "trt.vs.ctrl1", "sidak"), compared("difference", "trt.vs.ctrl1", "none")
  )
  if (case$family != "gaussian") comparisons <- c(comparisons, list(compared("ratio", "revpairwise", "bonferroni")))
  if (case$family == "binomial") comparisons <- c(comparisons, list(compared("odds_ratio", "revpairwise", "tukey")))
  list(means = stored(moved(case$link), c(case$by, at), "none"), comparisons = comparisons)
}

write_references("means", c("emmeans", "lme4", "lmerTest", "geepack"), cases = fit_all(cases, fit))
