# R's regressions with autoregressive errors, on the sunspots, whole and with holes. From this folder: Rscript errors.R
library(nlme)
d <- read.csv("../../src/betahat/data/sunspots.csv")
d$y <- sqrt(d$sunspots)
holes <- c(2, 20:22, 100, 151, 153, 250:262, 308)
gappy <- transform(d, y = replace(y, holes, NA))

by_arima <- function(d, p) {
  fit <- arima(d$y, c(p, 0, 0), xreg = (d$year - 1850) / 100, method = "ML", SSinit = "Rossignol2011",
               optim.control = list(reltol = 1e-15, maxit = 1000, ndeps = rep(1e-5, p + 2)))
  ahead <- predict(fit, 12, newxreg = (max(d$year) + 1:12 - 1850) / 100)
  list(
    phi = I(unname(coef(fit)[1:p])), phi_se = I(unname(sqrt(diag(fit$var.coef))[1:p])), slope = coef(fit)[[p + 2]] / 100,
    log_likelihood = fit$loglik, aic = fit$aic, variance = fit$sigma2, innovations = as.vector(na.omit(c(fit$residuals))),
    forecast = as.vector(ahead$pred), forecast_se = as.vector(ahead$se)
  )
}

by_gls <- function(formula, d, correlation) {
  fit <- gls(formula, d, correlation, method = "ML", na.action = na.omit, control = list(msTol = 1e-12, msMaxIter = 500))
  table <- summary(fit)$tTable
  list(
    coef = unname(table[, 1]), se = unname(table[, 2]), p_values = unname(table[, 4]), sd = fit$sigma,
    phi = I(unname(coef(fit$modelStruct$corStruct, FALSE))), log_likelihood = as.numeric(logLik(fit)),
    f = anova(fit)[["F-value"]][-1]
  )
}

orders <- c(1, 2, 9)
panel <- transform(gappy, century = year %/% 100)
writeLines(jsonlite::toJSON(list(
  holes = holes,
  arima = lapply(list(whole = d, gappy = gappy), function(d) setNames(lapply(orders, by_arima, d = d), orders)),
  gls = list(
    whole = by_gls(y ~ year + I(year^2), d, corARMA(form = ~year, p = 2, value = c(0.9, -0.5))),
    gappy = by_gls(y ~ year + I(year^2), gappy, corARMA(form = ~year, p = 2, value = c(0.9, -0.5))),
    panel = by_gls(y ~ year + I(year^2), panel, corARMA(form = ~ year | century, p = 2, value = c(0.9, -0.5)))
  )
), digits = I(10), auto_unbox = TRUE), "errors.json")
