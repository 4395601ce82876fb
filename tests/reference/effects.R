# The answers of emmeans, add1 and lm on mixed.csv. Run from the repository's root:  Rscript tests/reference/effects.R
# Writes effects.json. Each entry has a formula, the call in betahat's words, and R's columns under betahat's names.

suppressMessages(library(emmeans))
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)
all <- read.csv("tests/reference/mixed.csv", na.strings = c("", "NA"))
all$inner <- paste0(all$b, ifelse(all$b == "east", all$k, all$a))  # nested in b, with three levels in one and two in the rest

entries <- list()
ask <- function(formula, method, subject, answer, ..., weights = NULL) {
  d <- na.omit(all[c(all.vars(as.formula(formula)), weights)])
  assign("d", d, globalenv())
  fit <- do.call(lm, list(as.formula(formula), quote(d), weights = if (!is.null(weights)) d[[weights]]))
  s <- as.data.frame(summary(answer(fit), infer = TRUE, type = "link"))
  first <- which(names(s) == "SE") - 1
  entries[[length(entries) + 1]] <<- list(
    formula = formula, weights = weights, method = method, subject = subject, options = list(...),
    value = I(s[[first]]), std_error = I(s$SE), lower = I(s$lower.CL), upper = I(s$upper.CL), p_value = I(s$p.value)
  )
}
# emtrends takes a forward difference, so centre its step on the point.
trend <- function(fit, specs, var, at = list(), ...) {
  step <- 1e-4
  at[[var]] <- (if (is.null(at[[var]])) mean(d[[var]]) else at[[var]]) - step / 2
  emtrends(fit, specs, var = var, at = at, delta.var = step, ...)
}

ask("y ~ x + b + g", "means", "g", function(f) emmeans(f, "g"))
ask("y ~ x * b + a * g + log(z)", "means", "b", function(f) emmeans(f, "b"))
ask("y ~ x * b + a * g", "means", "g", function(f) emmeans(f, ~ g | a, at = list(x = 8)), by = "a", at = list(x = 8))
ask("y ~ poly(z, 2) * a + factor(k) + flag", "means", "k", function(f) emmeans(f, "k"))
ask("y ~ b * g + x", "means", "b", function(f) emmeans(f, "b"))
ask("y ~ 0 + b + a + scale(x)", "means", "a", function(f) emmeans(f, "a"))
ask("y ~ b + a + flag + x", "means", "b", function(f) emmeans(f, "b", weights = "outer"), average = "proportional")
ask("y ~ b * a + x", "means", "b", function(f) emmeans(f, "b", at = list(x = 9)), at = list(x = 9), weights = "w")
ask("y ~ b + x + offset(z)", "means", "b", function(f) emmeans(f, "b"))
ask("log(y) ~ b + x + I(x^2)", "means", "b", function(f) emmeans(f, "b"))
ask("y ~ b/inner + x", "means", "b", function(f) emmeans(f, "b"))
ask("y ~ b + inner + flag", "means", "flag", function(f) emmeans(f, "flag"))
ask("y ~ x + b + g", "pairwise", "g", function(f) pairs(emmeans(f, "g")))
ask("y ~ x * g + a * g", "pairwise", "g", function(f) pairs(emmeans(f, ~ g | a)), by = "a")
ask("y ~ x + a * b", "pairwise", c("b", "a"), function(f) pairs(emmeans(f, ~ a * b)))
ask("y ~ x + a + b", "pairwise", "a", function(f) pairs(emmeans(f, "a")))
ask("y ~ x + g", "pairwise", "g", function(f) pairs(emmeans(f, "g"), adjust = "bonferroni"), adjust = "bonferroni")
ask("y ~ x + g", "pairwise", "g", function(f) pairs(emmeans(f, "g"), adjust = "none"), adjust = "none", weights = "w")
ask("y ~ u * b + x", "pairwise", "b", function(f) pairs(trend(f, "b", "u")), slope = "u")
ask("y ~ u * a + x", "slopes", "u", function(f) trend(f, "a", "u"), by = "a")
ask("y ~ u * a * b", "slopes", "u", function(f) trend(f, "b", "u"), by = "b")
ask("y ~ x * z + I(z^2)", "slopes", "z", function(f) trend(f, "x", "z", list(x = c(8, 12))), at = list(x = c(8, 12)))
ask("y ~ poly(z, 3) * a", "slopes", "z", function(f) trend(f, "a", "z", list(z = 2)), by = "a", at = list(z = 2))
ask("y ~ poly(z, 2, raw = TRUE) + x", "slopes", "z", function(f) trend(f, "1", "z"))
ask("log(y) ~ log(x) * b + sqrt(x):z", "slopes", "x", function(f) trend(f, "b", "x"), by = "b")
ask("y ~ scale(x) * scale(z) + I(x/z)", "slopes", "z", function(f) trend(f, "1", "z"))

# Average marginal effects by brute force: the weighted mean, over the rows, of a central difference of the model matrix.
averaged <- function(formula, subject, at = list(), weights = NULL, type = "classical") {
  d <- na.omit(all[c(all.vars(as.formula(formula)), weights)])
  w <- if (is.null(weights)) rep(1, nrow(d)) else d[[weights]]
  fit <- do.call(lm, list(as.formula(formula), d, weights = w))
  matrix_at <- function(step) {
    d[names(at)] <- at
    d[[subject]] <- d[[subject]] + step
    model.matrix(delete.response(terms(fit)), d, xlev = fit$xlevels)
  }
  covariance <- if (type == "classical") vcov(fit) else sandwich::vcovHC(fit, type = type)
  row <- colSums(w * (matrix_at(1e-5) - matrix_at(-1e-5))) / sum(w) / 2e-5
  list(
    formula = formula, subject = subject, at = at, weights = weights, cov = type,
    value = sum(row * coef(fit)), std_error = sqrt(drop(row %*% covariance %*% row))
  )
}
averages <- list(
  averaged("y ~ u * a * b", "u"),
  averaged("y ~ u * a * b", "u", list(b = "west"), "w"),
  averaged("y ~ b / z", "z", weights = "w"),
  averaged("log(y) ~ log(x) * b + sqrt(x):z", "x", type = "HC3"),
  averaged("log(y) ~ log(x) * b + sqrt(x):z", "x", list(b = "north"), "w"),
  averaged("y ~ poly(z, 3) * a + x", "z", weights = "w", type = "HC1"),
  averaged("y ~ x * z * u + I(x / z)", "z"),
  averaged("y ~ x * z * u + I(x / z)", "z", list(x = 9)),
  averaged("y ~ 0 + x:log(z) + x:flag", "x")
)

added <- function(formula, terms, weights = NULL) {
  rows <- lapply(terms, function(term) {
    big <- paste(formula, "+", term)
    d <- na.omit(all[c(all.vars(as.formula(big)), weights)])
    fits <- lapply(c(formula, big), function(f) do.call(lm, list(as.formula(f), d, weights = if (!is.null(weights)) d[[weights]])))
    test <- anova(fits[[1]], fits[[2]])
    aic <- sapply(fits, function(fit) extractAIC(fit)[2])
    data.frame(
      terms = term, df = test$Df[2], n = nrow(d), r_squared = summary(fits[[2]])$r.squared, f = test$F[2],
      p_value = test$`Pr(>F)`[2], aic = aic[2], aic_change = aic[2] - aic[1]
    )
  })
  list(formula = formula, weights = weights, rows = do.call(rbind, rows))
}
extensions <- list(
  added("y ~ x + z + b + g", c("x:z", "x:b", "x:g", "z:b", "z:g", "b:g", "I(x^2)", "I(z^2)", "u", "m", "k", "a", "flag", "w", "w0", "inner")),
  added("log(y) ~ log(z) + a + poly(u, 2)", c("log(z):a", "log(z):poly(u, 2)", "a:poly(u, 2)", "I(log(z)^2)", "x", "m", "k", "b", "g", "flag", "total", "w0", "inner"), "w")
)
jsonlite::write_json(
  list(effects = entries, averages = averages, extensions = extensions, range = transform(
    expand.grid(q = c(0.5, 2, 3.5, 5), means = c(3, 10, 50), df = c(5, 30, 1000)), tail = ptukey(q, means, df, lower.tail = FALSE)
  )),
  "tests/reference/effects.json", digits = 12, auto_unbox = TRUE, null = "null", na = "null"
)
