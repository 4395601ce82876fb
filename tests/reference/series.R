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

tests <- lapply(1:30, function(j) Box.test(y, j, "Ljung-Box"))
writeLines(jsonlite::toJSON(list(
  holes = holes, whole = correlogram(y), gappy = correlogram(gappy),
  ljung_box = sapply(tests, function(test) unname(test$statistic)),
  ar = setNames(lapply(c(1, 2, 9), autoregression), c(1, 2, 9)),
  orders = list(whole = orders(y), gappy = orders(gappy), trend = orders(sqrt(gappy), cbind(1:n)))
), digits = I(15), auto_unbox = TRUE), "series.json")
