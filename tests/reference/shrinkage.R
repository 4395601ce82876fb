# glmnet's lasso, and its cross-validation. Run from the repository's root:  Rscript tests/reference/shrinkage.R
# Reads selection.csv, and writes shrinkage.json. With 20 of its 90 rows, the 28 predictors outnumber them.

library(glmnet)
glmnet.control(fdev = 0, devmax = 1)  # or the path stops early
path <- function(name) file.path("tests/reference", name)
d <- read.csv(path("selection.csv"))
places <- c(1, 10, 25, 50, 75, 100)

lasso <- function(rows = 90, weighted = FALSE, intercept = TRUE, kept = integer(), offset = FALSE) {
  i <- seq_len(rows)
  x <- as.matrix(d[i, -1]) + 0.5
  factors <- replace(rep(1, ncol(x)), kept, 0)
  options <- list(
    x, d$y[i] - offset * i / 50, weights = if (weighted) 1 + i %% 4 else rep(1, rows), intercept = intercept,
    penalty.factor = factors, thresh = 1e-22, maxit = 1e8
  )
  fit <- do.call(glmnet, options)
  cv <- do.call(cv.glmnet, c(options, list(lambda = fit$lambda, foldid = 1 + i %% 5)))
  # glmnet scales the factors to a mean of 1, so that its penalty on each column is lambda over their mean.
  list(
    penalties = fit$lambda / mean(factors), places = places, coefficients = t(unname(as.matrix(coef(fit))[, places])),
    errors = cv$cvm, std_errors = cv$cvsd, min = cv$lambda.min / mean(factors), `1se` = cv$lambda.1se / mean(factors)
  )
}

cases <- list(
  plain = lasso(), weighted = lasso(weighted = TRUE), `no intercept` = lasso(intercept = FALSE),
  kept = lasso(kept = c(2, 5)), offset = lasso(offset = TRUE), wide = lasso(20), `wide, weighted` = lasso(20, TRUE)
)
writeLines(jsonlite::toJSON(cases, digits = I(11), auto_unbox = TRUE), path("shrinkage.json"))
