# Comparisons, calibration, surfaces and splines on mixed.csv. Run from the repository's root:
#   Rscript tests/reference/laboratory.R
# Writes laboratory.json. Each entry has a formula, the call in betahat's words, and R's columns under betahat's names.

suppressMessages({library(emmeans); library(multcomp); library(splines)})
emm_options(msg.interaction = FALSE)
all <- read.csv("tests/reference/mixed.csv", na.strings = c("", "NA"), stringsAsFactors = TRUE)
all$signal <- 2 + 3 * all$x + 0.05 * all$x^2 + (all$u - 0.5) * all$x / 4
all$yield <- 10 - (all$x - 9)^2 / 4 - (all$z - 3)^2 + 0.3 * all$x * all$z + all$u
all$wave <- sin(all$x) + all$u

entries <- list()
ask <- function(formula, method, arguments, answer, weights = NULL, tolerance = 1e-6) {
  d <<- na.omit(all[all.vars(as.formula(formula))])
  w <- if (!is.null(weights)) eval(parse(text = weights), d)
  fit <- do.call(lm, list(as.formula(formula), quote(d), weights = w))
  entries[[length(entries) + 1]] <<- list(
    formula = formula, weights = weights, method = method, arguments = arguments, tolerance = tolerance,
    columns = lapply(answer(fit), function(column) I(unname(c(column))))
  )
}
root <- function(f, low, high) uniroot(f, c(low, high), tol = 1e-12)$root

dunnett <- function(fit) {
  set.seed(1)
  test <- glht(fit, mcp(g = "Dunnett"))
  fine <- GenzBretz(maxpts = 2e7, abseps = 2e-6)
  s <- summary(test, test = adjusted(algorithm = fine))$test
  k <- length(s$tstat)
  inside <- function(c) pmvt(rep(-c, k), rep(c, k), df = fit$df.residual, corr = cov2cor(vcov(test)), algorithm = fine)
  near <- qmvt(0.95, tail = "both.tails", df = fit$df.residual, corr = cov2cor(vcov(test)))$quantile + c(-0.01, 0.01)
  multiple <- approx(sapply(near, inside), near, 0.95, rule = 2)$y
  list(difference = s$coefficients, p_value = 1 - sapply(abs(s$tstat), inside), upper = s$coefficients + multiple * s$sigma)
}
control <- list(factor = "g", control = levels(all$g)[1])
ask("y ~ g", "pairwise", control, dunnett, tolerance = 1e-4)
ask("y ~ g + x + z + b", "pairwise", control, dunnett, tolerance = 1e-4)

columns <- function(s, ...) setNames(as.list(summary(s, infer = TRUE)[c(...)]), names(c(...)))
ask("y ~ b + g + x + z", "pairwise", list(factor = "b", adjust = "holm"), function(f) {
  columns(pairs(emmeans(f, "b"), adjust = "holm"), difference = "estimate", p_value = "p.value", lower = "lower.CL")
})
ask("y ~ b * a + x", "contrast", list(factor = "b", weights = c(2, -1, -1), by = "a"), function(f) {
  columns(contrast(emmeans(f, ~ b | a), list(c(2, -1, -1))), estimate = "estimate", p_value = "p.value", lower = "lower.CL")
})
ask("sqrt(signal) ~ b + x", "pairwise", list(factor = "b"), function(f) {
  columns(pairs(regrid(emmeans(f, "b"))), median_difference = "estimate", median_lower = "lower.CL")
}, tolerance = 1e-4)
ask("sqrt(signal) ~ b + x", "means", list(factor = "b"), function(f) {
  columns(emmeans(f, "b", type = "response"), median = "response", median_lower = "lower.CL")
})

inverse <- function(y, replicates, weight = function(x) 1) function(f) {
  edge <- function(side) root(function(x) {
    predict(f, data.frame(x = x), interval = "prediction", weights = replicates * weight(x))[, side] - y
  }, 2, 30)
  list(estimate = edge("fit"), lower = edge("upr"), upper = edge("lwr"))
}
ask("signal ~ x", "calibrate", list(y = 35), inverse(35, 1))
ask("signal ~ poly(x, 2)", "calibrate", list(y = 35, replicates = 3), inverse(35, 3, function(x) 1 / x^2), "1/x^2")
ask("log(signal) ~ log(x)", "calibrate", list(y = 35, replicates = 2), inverse(log(35), 2))
ask("sqrt(signal) ~ ns(x, df=3)", "calibrate", list(y = 35), inverse(sqrt(35), 1))

ask("yield ~ x * z + I(x^2) + I(z^2)", "vertex", list(predictor = c("x", "z")), function(f) {
  place <- function(b) -solve(matrix(c(2 * b[4], b[6], b[6], 2 * b[5]), 2), b[2:3])
  jacobian <- numDeriv::jacobian(place, coef(f))
  at <- place(coef(f))
  height <- predict(f, data.frame(x = at[1], z = at[2]), interval = "confidence")
  list(
    vertex = at, lower = at - qt(0.975, f$df.residual) * sqrt(diag(jacobian %*% vcov(f) %*% t(jacobian))),
    height = rep(height[1], 2), height_upper = rep(height[3], 2)
  )
})
ask("wave ~ ns(x, df=6)", "vertex", list(predictor = "x"), function(f) {
  rows <- function(x) model.matrix(delete.response(terms(f)), data.frame(x = x))
  t <- function(x) {
    slope <- rows(x + 1e-5) - rows(x - 1e-5)
    c(slope %*% coef(f)) / sqrt(rowSums(slope %*% vcov(f) * slope))
  }
  x <- seq(min(d$x), max(d$x), length.out = 500)
  crossings <- function(g) sapply(which(diff(sign(g(x))) != 0), function(i) root(g, x[i], x[i + 1]))
  turns <- crossings(t)
  edges <- c(-1e9, crossings(function(x) abs(t(x)) - qt(0.975, f$df.residual)), 1e9)
  list(vertex = turns, lower = edges[findInterval(turns, edges)], upper = edges[findInterval(turns, edges) + 1])
})

jsonlite::write_json(entries, "tests/reference/laboratory.json", digits = 10, auto_unbox = TRUE, null = "null")
