# Cross-validation and scores by refitting in R. Run from the repository's root:  Rscript tests/reference/validation.R
# Reads mixed.csv, whose row i is in fold i mod 5, and writes validation.json.

d <- read.csv("tests/reference/mixed.csv", stringsAsFactors = TRUE, na.strings = "")
d$fold <- seq_len(nrow(d)) %% 5

held_out <- function(formula, weighted = FALSE, choose = identity) {
  rows <- d[complete.cases(d[all.vars(as.formula(formula))]), ]
  rows$weight <- if (weighted) rows$w else 1
  y <- model.response(model.frame(as.formula(formula), rows))
  chosen <- NULL
  for (fold in 0:4) {
    train <- rows[rows$fold != fold, ]
    fit <- choose(do.call(lm, list(as.formula(formula), train, weights = quote(weight))))
    rows$error[rows$fold == fold] <- y[rows$fold == fold] - predict(fit, rows[rows$fold == fold, ])
    chosen <- c(chosen, labels(terms(fit)))
  }
  mse <- function(e, w) weighted.mean(e^2, w)
  list(
    formula = formula, weighted = weighted, rmse = sqrt(mse(rows$error, rows$weight)),
    r_squared = 1 - mse(rows$error, rows$weight) / mse(y - weighted.mean(y, rows$weight), rows$weight),
    by_fold = unname(sapply(split(rows, rows$fold), function(part) sqrt(mse(part$error, part$weight)))),
    chosen = as.list(table(chosen) / 5)
  )
}

fit <- lm(log(y) ~ x + a, d[1:120, ])
new <- na.omit(d[121:200, c("y", "x", "a")])
whole <- na.omit(d[c("y", "x", "a")])
p <- predict(fit, new, interval = "prediction", level = 0.8)
errors <- log(new$y) - p[, "fit"]

jsonlite::write_json(list(
  fits = list(held_out("y ~ x * a + m"), held_out("y ~ poly(x, 3) + g", TRUE), held_out("log(y) ~ b / z + flag")),
  search = held_out("y ~ x + z + u + m + a + b + g", choose = function(fit) step(fit, trace = 0, direction = "backward")),
  leave_one_out = sqrt(boot::cv.glm(whole, glm(y ~ x + a, data = whole))$delta[1]),
  score = list(
    rmse = sqrt(mean(errors^2)), mae = mean(abs(errors)), mean_error = mean(errors),
    r_squared = 1 - sum(errors^2) / sum((log(new$y) - mean(log(new$y)))^2),
    coverage = mean(p[, "lwr"] <= log(new$y) & log(new$y) <= p[, "upr"]),
    own_rmse = sqrt(mean((new$y - exp(p[, "fit"] + sigma(fit)^2 / 2))^2))
  )
), "tests/reference/validation.json", auto_unbox = TRUE, digits = 14, pretty = TRUE)
