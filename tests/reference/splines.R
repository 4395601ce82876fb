# R's fits for splines, steps and the other formula functions, on mixed.csv. Run in this folder: Rscript splines.R
library(splines)
d <- na.omit(read.csv("mixed.csv", na.strings = c("NA", ""))[c("y", "x", "z", "u", "m", "k", "g", "flag")])[1:80, ]
d$p <- plogis(d$u)
d$t <- seq_len(nrow(d))
d$date <- as.Date("2023-11-20") + 11 * d$t
new <- data.frame(x = c(min(d$x) - 3, 7.5, max(d$x) + 2), z = c(1, 3, 9), m = c(20, 50, 90), g = c("p", "q", "r"))

fitted_to <- function(term, in_r = term) {
  fit <- lm(as.formula(paste("y ~", in_r)), d)
  list(term = term, coef = unname(coef(fit)), names = names(coef(fit)), sigma = sigma(fit))
}
spline <- function(term) {
  fit <- lm(as.formula(paste("y ~", term)), d)
  first <- fit$model[[2]]
  knots <- sort(unname(c(attr(first, "knots"), attr(first, "Boundary.knots"))))
  c(fitted_to(term), list(knots = knots, predicted = unname(predict(fit, new))))
}

splines <- c(
  "ns(x)", "ns(x, 2)", "ns(x, df = 5) + ns(z, 3)", "ns(log(m), 4)", "ns(x, knots = c(11, 8))", "ns(x, 3) * g",
  "ns(x, 4, Boundary.knots = c(6.5, 13))", "ns(x, knots = 7, Boundary.knots = c(6.5, 13))", "ns(x, 2):ns(z, 2)",
  "0 + ns(x, 4, intercept = TRUE)", "ns(x, knots = c(8, 10, 10))", "ns(x + 1e6, 4)",
  "bs(x)", "bs(x, df = 7)", "bs(x, 4, degree = 1)", "bs(x, degree = 2, knots = c(9, 11)) * g", "bs(x, 7, degree = 5)",
  "bs(x, 5, Boundary.knots = c(6.5, 13))", "0 + bs(x, 6, intercept = TRUE)", "bs(x, knots = c(10, 10), degree = 1)"
)
steps <- c(
  "cut(x, 4)", "cut(m, 3, right = FALSE)", "cut(x, c(-Inf, 9, 11, Inf)) * z", "cut(k, c(0, 1, 2, 10))",
  "cut(k, c(1, 2, 10), include.lowest = TRUE)", "cut(k, breaks = c(1, 2, 10), right = FALSE, include.lowest = TRUE)", "cut(m + 1000, 5)",
  "cut(x, c(-Inf, 8, Inf), labels = c(\"low\", \"high\"))"
)
same <- c(
  "sin(2 * pi * x / 12)", "log(m, 10)", "log(m, base = 2)", "log(m, 3)", "log(base = exp(1), m)", "expm1(u)",
  "ifelse(u > 0, log(u), 0)", "ifelse(flag, x, z)", "ifelse(g == 'p', 1, ifelse(g == 'q', 5, 2))",
  "ifelse(x > 8, 'high', 'low')", "pmin(x, 8)", "pmax(x - 8, 0, u)", "I(g %in% c('p', 'r'))", "I(k %in% c(1, 10))",
  "I(!(g %in% 'p'))", "I(!x > 8 & flag == TRUE)", "I(x > 7 & z < 4 | k == 2)", "I(2 * t %% 7)", "I(-t %/% 7)", "I(u %% -0.3)",
  "relevel(factor(g), ref = 'q')", "relevel(as.factor(k), '2')", "factor(g, levels = c('r', 'p', 'q', 's'))", "as.factor(k)",
  "as.character(g)", "tolower(g)", "as.numeric(x > 8)", "as.integer(u * 3)", "poly(x, degree = 2)", "poly(x, 2L, raw = T)",
  "scale(x, scale = FALSE)", "splines::ns(x, 3)", "tanh(u)", "sinh(u)", "cosh(u)", "tan(u)", "atan(u)", "atanh(p)",
  "asin(sqrt(p))", "qlogis(p)", "plogis(u)", "round(x)", "round(x, 2)", "round(m, -1)", "round(k / 2)", "round(m / 2, 1)",
  "floor(u)", "ceiling(u)", "trunc(u)", "sign(u)", "I(2^u)"
)
translated <- c(
  "logit(p)" = "qlogis(p)", "np.where(u > 0, x, z)" = "ifelse(u > 0, x, z)", "np.minimum(x, 8)" = "pmin(x, 8)",
  "np.maximum(x, 8)" = "pmax(x, 8)", "np.power(x, 1.5)" = "I(x^1.5)", "np.square(x)" = "I(x^2)", "np.ceil(u)" = "ceiling(u)",
  "np.clip(x, 6, 9)" = "pmin(pmax(x, 6), 9)", "np.cos(np.pi * u)" = "cos(pi * u)", "np.log(m + 1)" = "log(m + 1)",
  "np.cbrt(m)" = "I(m^(1/3))", "np.round(x, decimals=1)" = "round(x, 1)", "I(2 * t % 7)" = "I((2 * t) %% 7)",
  "I(t // 7)" = "I(t %/% 7)", "Q('x')" = "x", "C(g, Treatment(reference='q'))" = "relevel(factor(g), 'q')",
  "C(k, Treatment(2))" = "relevel(factor(k), '2')", "C(g, Treatment)" = "g", "g %in% ['p', 'r']" = "I(g %in% c('p', 'r'))",
  "C(g, levels=['s', 'r', 'p', 'q'])" = "factor(g, c('s', 'r', 'p', 'q'))", "ns(x, knots=[9, 11])" = "ns(x, knots = c(9, 11))",
  "standardize(x)" = "I((x - mean(x)) / sqrt(mean((x - mean(x))^2)))", "month(date)" = "format(date, '%m')",
  "quarter(date)" = "quarters(date)", "weekday(date)" = "format(date, '%u')", "year(date)" = "as.numeric(format(date, '%Y'))",
  "fourier(t, 12, 6)" = "forecast::fourier(ts(y, frequency = 12), 6)",
  "fourier(t, 52.18, 2)" = "forecast::fourier(ts(y, frequency = 52.18), 2)",
  "diff(x, 2)" = "c(NA, NA, diff(x, 2))", "diff(x, differences = 2)" = "c(NA, NA, diff(x, differences = 2))",
  "lead(x)" = "c(x[-1], NA)"
)
jsonlite::write_json(
  suppressWarnings(list(
    data = as.list(d), new = as.list(new), splines = lapply(splines, spline), steps = lapply(steps, fitted_to),
    functions = lapply(c(lapply(same, fitted_to), unname(Map(fitted_to, names(translated), translated))), `[`, -3)
  )),
  "splines.json", digits = I(15), auto_unbox = TRUE
)
