# R's model matrices for generated formulas over awkward columns. See README.md.
library(splines)
arguments <- commandArgs(trailingOnly = TRUE)
seed <- if (length(arguments)) as.integer(arguments[1]) else 1
output <- if (length(arguments) > 1) arguments[2] else "tests/reference/formulas.json.gz"
set.seed(seed)
invisible(Sys.setlocale("LC_COLLATE", "C"))

n <- 96
shuffled <- function(values) sample(rep_len(values, n))
cells <- expand.grid(
  arm = c("placebo", "low", "high"), sex = c("F", "M"), late = c(FALSE, TRUE), site = 1:4,
  stringsAsFactors = FALSE
)[shuffled(1:48), ]
data <- data.frame(
  cells, y = round(rnorm(n, 10), 2), x = round(rnorm(n), 2), dose = round(runif(n, 1, 9), 1),
  visit = shuffled(0:5), n.weeks = shuffled(1:7), `body weight` = round(rnorm(n, 70, 9)),
  `a:b` = round(rnorm(n), 2), `cost ($)` = round(rexp(n) + 0.1, 2), `it's` = round(rnorm(n), 2),
  `2019` = round(rnorm(n), 2), `y ~ (1|z)` = round(rnorm(n), 2), `âge` = round(runif(n, 20, 80)),
  lambda = round(runif(n), 2), C = round(rnorm(n), 2), np = round(rnorm(n), 2),
  scale = round(rnorm(n), 2), offset = round(runif(n, 1, 2), 2), Intercept = round(rnorm(n), 2),
  gappy = replace(round(rnorm(n), 2), sample(n, 5), NA),
  band = shuffled(c("<40", "40-59", "60+")), kids = shuffled(c("0", "1", "2", "3+")),
  class = factor(shuffled(c("b", "a", "c")), levels = c("c", "unused", "a", "b")),
  `is.ill` = replace(shuffled(c(TRUE, FALSE)), sample(n, 3), NA),
  note = replace(shuffled(c("a)b", "c+d", "e:f")), sample(n, 3), NA),
  id = shuffled(1:24), check.names = FALSE, row.names = NULL
)

numbers <- c(
  "x", "dose", "visit", "n.weeks", "`body weight`", "`a:b`", "`cost ($)`", "`it's`", "`2019`",
  "`y ~ (1|z)`", "âge", "lambda", "C", "np", "scale", "offset", "Intercept", "gappy"
)
positives <- c("dose", "n.weeks", "`body weight`", "`cost ($)`", "âge", "offset")
factors <- c(
  "arm", "sex", "late", "band", "kids", "class", "is.ill", "note", "factor(site)", "factor(arm)",
  "as.factor(visit)", "factor(late)", "relevel(factor(arm), ref = 'placebo')", "relevel(class, 'b')",
  "relevel(factor(site), 3)", "factor(site, levels = c(4, 2, 3, 1))", "factor(site, levels = 4:1)",
  "factor(sex, labels = c('woman', 'man'))", "C(factor(site), contr.sum)", "ordered(site)",
  "C(factor(arm), helmert)", "C(factor(kids), contr.poly)", "interaction(sex, late)",
  "I(arm == 'low')", "I(note != 'a)b')", "I(arm %in% c('low', 'high'))", "I(site %in% 2:3)",
  "I(!late)", "I(late & sex == 'F')", "I(x > 0 | dose < 3)", "I(!x > 0 & visit >= 2)",
  "I(visit %% 2 == 0)", "I(is.ill | late)", "I(late == TRUE)", "is.na(gappy)", "I(gappy > 0)",
  "cut(dose, 3)", "cut(âge, c(0, 40, 60, Inf))", "cut(visit, c(0, 2, 4, 6), right = FALSE)",
  "cut(x, quantile(x, c(0, 0.5, 1)), include.lowest = TRUE)", "ifelse(x > median(x), 'up', 'down')",
  "factor(visit %/% 2)", "droplevels(class)", "as.character(site)", "factor(pmin(visit, 2))"
)
of_number <- c(
  "I(#^2)", "I(#**3)", "I(-#^2)", "I(2^-abs(# / 100))", "I(# - mean(#, na.rm = TRUE))", "scale(#)",
  "scale(#, scale = FALSE)", "I(# / sd(#, na.rm = T))", "abs(# - 0.5)", "sin(2 * pi * # / 12)",
  "I(# * late)", "I((# > 0.5) + late)", "pmax(#, dose / 10)", "ifelse(late, #, 0)", "I(# * 1e-3 + 1L)",
  "round(# / 3, 1)", "I(# * as.numeric(class))", "ifelse(is.na(gappy), #, gappy)", "tanh (# / 50)"
)
of_positive <- c(
  "log(#)", "log(#, 2)", "log(# + 1, base = 10)", "sqrt(#)", "log2(#)", "I(1 / #)", "exp(-# / 10)",
  "poly(#, 2)", "poly(#, degree = 3)", "poly(log(#), 2, raw = TRUE)", "ns(#, 2)", "ns(#, df = 3)",
  "splines::ns(log(#), 3)", "ns(#, knots = median(#))", "bs(#, df = 4)", "bs(#, degree = 2)",
  "ns(#, 2, Boundary.knots = quantile(#, c(0.1, 0.9)))", "bs(#, knots = mean(#), degree = 1)",
  "I(# - ave(#, id))", "I(# / max(#))", "I(# - mean(#[late]))", "ns(pmax(#, quantile(#, 0.4)), 3)"
)
responses <- c(
  rep("y", 8), "log(y)", "y - x", "I(y / dose)", "y / 10", "sqrt(y + 1)", "`body weight`", "-y",
  "y + n.weeks * 2", "scale(y)", "(y - dose)^2", "y - gappy", "1 / y"
)
shapes <- c(
  "A", "A + B", "A + B + D", "A * B", "A:B", "A + A:B", "B + A:B", "A / B", "A + B %in% A", "0 + A",
  "A + B - 1", "-1 + A * B", "0 + A:B", "A + 0 + A:B", "(A + B + D)^2", "(A + B) * D", "A * B - A",
  "A * B - B:A + D", "A:D + B:D", "(A + B) / D", "1 + (A + (B))", "A + B + offset(log(dose))",
  "offset(x) + A + offset(-n.weeks / 10)", "0 + A + 1", "A +\n B", "A + -1", "D + A:B", "A + B - (1)"
)

fill <- function(template, values) gsub("#", sample(values, 1), template, fixed = TRUE)
variable <- function() {
  switch(sample(4, 1, prob = c(3, 5, 2, 2)),
    sample(numbers, 1), sample(factors, 1),
    fill(sample(of_number, 1), numbers), fill(sample(of_positive, 1), positives)
  )
}
generated <- function() {
  chosen <- c(A = variable(), B = variable(), D = variable())
  if (anyDuplicated(chosen)) return(generated())
  symbols <- strsplit(sample(shapes, 1), "")[[1]]
  is_slot <- symbols %in% names(chosen)
  symbols[is_slot] <- chosen[symbols[is_slot]]
  paste(sample(responses, 1), "~", paste(symbols, collapse = ""))
}

# Most columns recur, so each is stored once. Dropped rows are null.
store <- new.env()
columns <- list()
stored <- function(values, rows) {
  spread <- replace(rep(NA_real_, n), rows, signif(values, 10))
  key <- rlang::hash(spread)
  if (is.null(store[[key]])) {
    columns[[length(columns) + 1]] <<- spread
    store[[key]] <- length(columns) - 1
  }
  store[[key]]
}

cases <- list()
while (length(cases) < 600) {
  text <- generated()
  formula <- as.formula(text)
  if (any(all.vars(formula[[2]]) %in% all.vars(formula[[3]]))) next
  frame <- model.frame(formula, data, drop.unused.levels = TRUE)
  X <- tryCatch(model.matrix(formula, frame), error = function(problem) NULL)
  if (is.null(X) || ncol(X) > 16) next
  # R's own coding is redundant when an interaction lacks its margins, as in a:b. Such formulas
  # are kept, but not those whose variables are collinear in these data.
  rank <- qr(X)$rank
  if (rank < ncol(X) && !(grepl("~ [^+*]*$", text) && rank == ncol(X) - 1)) next
  rows <- as.integer(rownames(frame))
  offset <- model.offset(frame)
  cases[[length(cases) + 1]] <- list(
    formula = text, y = stored(model.response(frame), rows), full_rank = rank == ncol(X),
    offset = stored(if (is.null(offset)) 0 else offset, rows), X = I(unname(apply(X, 2, stored, rows)))
  )
}

connection <- gzfile(output, "w")
writeLines(jsonlite::toJSON(
  list(
    version = R.version.string, data = as.list(data), class_levels = levels(data$class),
    columns = columns, cases = cases
  ),
  auto_unbox = TRUE, digits = NA, na = "null"
), connection, useBytes = TRUE)
close(connection)
