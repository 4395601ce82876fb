# R's answers for the diagnostics and the robust covariances. Run in this folder: Rscript diagnostics.R
suppressMessages({library(car); library(lmtest); library(sandwich); library(MASS); library(jsonlite)})

d <- read.csv("mixed.csv", stringsAsFactors = TRUE, na.strings = c("", "NA"))
shown <- c(1, 2, 17, 100, 150)

answers <- function(formula, weighted) {
  d <- d[complete.cases(d[all.vars(as.formula(formula))]), ]  # so that poly() sees only the rows used
  d$weight <- if (weighted) d$w else 1
  fit <- do.call(lm, list(as.formula(formula), d, weights = if (weighted) d$w, y = TRUE))
  used <- d[rownames(model.frame(fit)), ]
  result <- list(
    formula = formula, weighted = weighted, row = as.integer(rownames(used))[shown],
    rows = lapply(list(
      fitted = fitted(fit), residual = resid(fit), standardized = rstandard(fit), studentized = rstudent(fit),
      leverage = hatvalues(fit), cooks_distance = cooks.distance(fit)
    ), function(values) unname(values[shown])),
    dfbetas = unname(dfbetas(fit)[shown, ]),
    press = sum(used$weight * (resid(fit) / (1 - hatvalues(fit)))^2),
    se = lapply(c(
      sapply(paste0("HC", 0:3), function(type) vcovHC(fit, type), simplify = FALSE),
      list(HAC = NeweyWest(fit, lag = 4, prewhite = FALSE), `HAC(9)` = NeweyWest(fit, lag = 9, prewhite = FALSE))
    ), function(v) unname(sqrt(diag(v)))),
    clustered = unname(vcovCL(fit, used$b)),
    clustered_hc0 = unname(vcovCL(fit, used$k, type = "HC0")),
    bonferroni = unname(min(1, outlierTest(fit, cutoff = Inf, n.max = 1)$bonf.p, na.rm = TRUE)),
    shapiro = unname(shapiro.test(rstandard(fit))$statistic)
  )
  if (attr(terms(fit), "intercept")) {
    inflation <- suppressMessages(vif(fit))
    result$vif <- unname(if (is.matrix(inflation)) inflation[, 1] else inflation)
    result$posterior <- unname(cov2cor(vcov(fit))[1, ])
  }
  if (!weighted && attr(terms(fit), "intercept")) {
    profile <- boxcox(fit, lambda = seq(-2, 2, 0.001), plotit = FALSE)
    result$box_cox <- profile$x[which.max(profile$y)]
    result$tests <- lapply(list(
      `Breusch-Pagan` = bptest(fit), `Breusch-Godfrey, order 1` = bgtest(fit),
      `Breusch-Godfrey, order 12` = bgtest(fit, order = 12), `Durbin-Watson` = dwtest(fit)
    ), function(test) unname(c(test$statistic, test$p.value)))
  }
  result
}

formulas <- c("y ~ x + z + u", "y ~ x * b + g", "y ~ poly(x, 2) + log(m) + a", "y ~ 0 + x + z")
cases <- c(lapply(formulas, answers, FALSE), lapply(formulas, answers, TRUE))
writeLines(c("[", paste(sapply(cases, toJSON, auto_unbox = TRUE, digits = I(13)), collapse = ",\n"), "]"), "diagnostics.json")
