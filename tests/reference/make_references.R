# Fit the reference models in R and store them as JSON, so that the tests need no R.
#
# From the project's root:  Rscript tests/reference/make_references.R [KIND ...]
# With no argument it makes them all. README.md describes the files.

invisible(Sys.setlocale("LC_COLLATE", "C")) # so that levels sort as in Python
level_orders <- jsonlite::read_json("data/levels.json", simplifyVector = TRUE)
level_orders$polls <- list(
  state = NULL,
  edu = c("NoHS", "HS", "SomeColl", "Bacc"),
  age = c("18to29", "30to44", "45to64", "65plus")
)

# The counterpart of depdata's load().
load_data <- function(name) {
  own <- sprintf("tests/reference/data/%s.csv", name)
  if (file.exists(own)) return(read.csv(own, stringsAsFactors = TRUE))
  folder <- if (name == "polls") Sys.getenv("DEPDATA_DATA") else "data"
  table <- read.csv(file.path(folder, paste0(name, ".csv")))
  for (column in names(level_orders[[name]])) {
    order <- level_orders[[name]][[column]]
    table[[column]] <- if (length(order)) factor(table[[column]], order) else factor(table[[column]])
  }
  table
}

case <- function(name, data, formula, family = "gaussian", link = NULL, ...) {
  usual <- c(gaussian = "identity", binomial = "logit", poisson = "log", negbin = "log")
  list(name = name, data = data, formula = formula, family = family,
       link = link %||% usual[[family]], ...)
}

# A case's `query` and `eval` keep to syntax that R and pandas read alike, so that one string
# serves both sides.
case_data <- function(case) {
  table <- load_data(case$data)
  if (!is.null(case$query)) table <- table[eval(str2lang(case$query), table), ]
  for (line in as.list(parse(text = case$eval %||% ""))) {
    table[[as.character(line[[2]])]] <- eval(line[[3]], table)
  }
  used <- all.vars(as.formula(case$formula))
  columns <- unique(c(used, case$trials, case$weights, case$cluster, case$time))
  table <- droplevels(na.omit(table[columns]))
  # geeglm takes no factor as its response; the second level is the success, as in glm.
  if (is.factor(table[[used[1]]])) table[[used[1]]] <- as.integer(table[[used[1]]]) - 1
  table
}

case_formula <- function(case) {
  formula <- as.formula(case$formula)
  if (!is.null(case$trials)) {
    formula[[2]] <- bquote(cbind(.(formula[[2]]), .(as.name(case$trials)) - .(formula[[2]])))
  }
  formula
}

case_family <- function(case) get(case$family)(link = case$link)

# The correlations above the diagonal, as a list named "first,second".
correlation_pairs <- function(matrix) {
  pairs <- which(upper.tri(matrix), arr.ind = TRUE)
  labels <- paste(rownames(matrix)[pairs[, 1]], rownames(matrix)[pairs[, 2]], sep = ",")
  as.list(setNames(matrix[pairs], labels))
}

fit_all <- function(cases, fit) {
  lapply(cases, function(case) {
    message(case$name)
    c(case, fit(case))
  })
}

write_references <- function(kind, packages, ...) {
  versions <- lapply(setNames(nm = packages), function(name) packageDescription(name)$Version)
  jsonlite::write_json(
    list(versions = c(R = as.character(getRversion()), versions), ...),
    sprintf("tests/reference/%s.json", kind),
    auto_unbox = TRUE, digits = I(17), pretty = TRUE
  )
}

kinds <- commandArgs(trailingOnly = TRUE)
if (!length(kinds)) {
  kinds <- c("gee", "glmm", "several", "gls", "satterthwaite", "profiles", "means", "bayes")
}
for (kind in kinds) source(sprintf("tests/reference/%s.R", kind), local = new.env())
