# R's answers for the sunspots, whole and with holes. From this folder: Rscript series.R
y <- read.csv("../../src/betahat/data/sunspots.csv")$sunspots
holes <- c(20:22, 100, 151, 153, 250:262)
gappy <- replace(y, holes, NA)
n <- length(y)

correlogram <- function(x) list(
  acf = drop(acf(x, 30, plot = FALSE, na.action = na.pass)$acf),
  pacf = drop(pacf(x, 30, plot = FALSE, na.action = na.pass)$acf),
  correlation = sapply(1:30, function(j) cor(x[-(1:j)], x[1:(n - j)], use = "complete.obs"))
)

autoregression <- function(p) {
  fit <- ar.ols(y, aic = FALSE, order.max = p, demean = FALSE, intercept = TRUE)
  list(
    phi = drop(fit$ar), intercept = fit$x.intercept, variance = drop(fit$var.pred), se = fit$asy.se.coef$ar,
    forecast = as.vector(predict(fit, y, n.ahead = 12, se.fit = FALSE)),
    moduli = sort(1 / Mod(polyroot(c(1, -fit$ar))), decreasing = TRUE),
    spectrum = drop(spec.ar(fit, n.freq = 11, plot = FALSE)$spec),
    ljung_box_p = Box.test(na.omit(fit$resid), 20, "Ljung-Box", fitdf = p)$p.value
  )
}

# Orders 0 to 12 on the rows that have all 12 lags.
orders <- function(x, others = matrix(0, n, 0)) {
  lags <- embed(x, 13)
  used <- complete.cases(lags)
  fits <- lapply(0:12, function(p) lm(lags[used, 1] ~ 0 + cbind(1, others[13:n, , drop = FALSE], lags[, seq_len(p) + 1])[used, ]))
  list(aic = sapply(fits, function(fit) extractAIC(fit)[2]), bic = sapply(fits, function(fit) extractAIC(fit, k = log(sum(used)))[2]))
}

# Rolling origins: the last 60 that have a later value.
rolling <- function(forecaster) {
  e <- forecast::tsCV(ts(y, frequency = 11), forecaster, h = 13, initial = n - 61)
  unname(sqrt(colMeans(e^2, na.rm = TRUE)))
}
coverage <- function(forecaster) rowMeans(sapply((n - 60):(n - 1), function(t) {
  f <- forecaster(ts(y[1:t], frequency = 11), h = 13, level = 95)
  as.vector(f$lower) <= y[t + 1:13] & y[t + 1:13] <= as.vector(f$upper)
}), na.rm = TRUE)
least_squares <- function(x, h, ...) list(mean = predict(ar.ols(x, FALSE, 2, demean = FALSE, intercept = TRUE), x, n.ahead = h, se.fit = FALSE))
backtest <- list(
  rmse = rolling(least_squares), naive_rmse = rolling(forecast::naive), seasonal_rmse = rolling(forecast::snaive),
  naive_coverage = coverage(forecast::naive), seasonal_coverage = coverage(forecast::snaive)
)

t <- 3:n
x <- cos((1699 + 1:n) / 2) + (1699 + 1:n) %% 3
dynamic <- lm(y ~ ., data.frame(y = y[t], y1 = y[t - 1], y2 = y[t - 2], t, x0 = x[t], x1 = x[t - 1], s = factor(t %% 4)))
effects <- lapply(c("t / (1 - y1 - y2)", "(x0 + x1) / (1 - y1 - y2)"), function(g) car::deltaMethod(dynamic, g))
long_run <- list(estimate = sapply(effects, `[[`, "Estimate"), std_error = sapply(effects, `[[`, "SE"))

tests <- lapply(1:30, function(j) Box.test(y, j, "Ljung-Box"))
writeLines(jsonlite::toJSON(list(
  backtest = backtest, long_run = long_run,
  holes = holes, whole = correlogram(y), gappy = correlogram(gappy),
  ljung_box = sapply(tests, function(test) unname(test$statistic)),
  ar = setNames(lapply(c(1, 2, 9), autoregression), c(1, 2, 9)),
  orders = list(whole = orders(y), gappy = orders(gappy), trend = orders(sqrt(gappy), cbind(1:n)))
), digits = I(15), auto_unbox = TRUE), "series.json")
