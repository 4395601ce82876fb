# R's stepwise searches, and leaps' best subsets. Run from the repository's root:  Rscript tests/reference/selection.R
# Reads mixed.csv, and writes selection.csv (correlated predictors with weak effects) and selection.json.

library(leaps)
path <- function(name) file.path("tests/reference", name)

set.seed(20240902)
n <- 90
p <- 28
x <- round(matrix(rnorm(n * p), n) %*% chol(toeplitz(0.7^(0:(p - 1)))), 2)
colnames(x) <- paste0("x", seq_len(p))
y <- round(drop(x %*% rep(c(0.25, 0, 0, -0.25), p / 4)) + rnorm(n), 2)
write.csv(data.frame(y, x), path("selection.csv"), row.names = FALSE, quote = FALSE)

subsets <- summary(regsubsets(x, y, nvmax = p, nbest = 5))
size <- as.integer(rownames(subsets$which))
terms <- unname(apply(subsets$which[, -1], 1, function(has) paste(colnames(x)[has], collapse = " + ")))
leading <- function(loss, value) list(terms = terms[order(loss)[1:5]], values = value[order(loss)[1:5]])
bic <- n * log(subsets$rss / n) + log(n) * (size + 1)
best <- list(
  sizes = list(terms = terms[!duplicated(size)], r_squared = subsets$rsq[!duplicated(size)]),
  cp = leading(subsets$cp, subsets$cp),
  adj_r_squared = leading(-subsets$adjr2, subsets$adjr2),
  bic = leading(subsets$bic, bic)
)

searches <- list()
for (case in list(
  list(file = "selection.csv", formula = paste("y ~", paste(colnames(x), collapse = " + "))),
  list(file = "mixed.csv", formula = "y ~ (x + z + a + b)^2 + u + g"),
  list(file = "mixed.csv", formula = "y ~ x * a * b + z + u", weights = "w"),
  list(file = "mixed.csv", formula = "y ~ x + z + total + u + g + flag", keep = "u")
)) {
  formula <- as.formula(case$formula)
  d <- na.omit(read.csv(path(case$file), na.strings = "", stringsAsFactors = TRUE)[c(all.vars(formula), case$weights)])
  d$weight <- if (is.null(case$weights)) 1 else d[[case$weights]]
  smallest <- reformulate(c("1", case$keep), "y")
  for (method in c("forward", "backward", "stepwise")) for (criterion in c("aic", "bic")) {
    start <- lm(if (method == "backward") formula else smallest, d, weights = weight)
    found <- step(
      start, list(lower = smallest, upper = formula), direction = if (method == "stepwise") "both" else method,
      k = if (criterion == "aic") 2 else log(nrow(d)), trace = 0
    )
    searches[[length(searches) + 1]] <- c(case, list(
      method = method, criterion = criterion, steps = I(as.character(found$anova$Step)), values = I(found$anova$AIC)
    ))
  }
}
jsonlite::write_json(list(best = best, searches = searches), path("selection.json"), auto_unbox = TRUE, digits = 12, pretty = TRUE)
