# R's delta method, lack of fit, design matrices and chains of models on mixed.csv. Writes inference.json.
# Run from the repository's root:  Rscript tests/reference/inference.R

suppressPackageStartupMessages({ library(car); library(clubSandwich); library(sandwich) })
d <- read.csv("tests/reference/mixed.csv", stringsAsFactors = TRUE, na.strings = c("", "NA"))

fit <- lm(y ~ x + z + u, d)
expressions <- c("exp(x) - 1", "x / z", "sqrt(x^2 + u^2) * log(x)", "x + 2 * u - 1", "-x / (2 * u)")
covariances <- list(classical = vcov(fit), HC3 = vcovHC(fit, "HC3"))
delta <- lapply(covariances, function(v) {
  found <- do.call(rbind, lapply(expressions, function(e) deltaMethod(fit, e, vcov. = v)))
  list(expression = expressions, estimate = found$Estimate, std_error = found$SE)
})

pure <- function(formula, cells, weighted) {
  rows <- na.omit(d[c(all.vars(as.formula(formula)), "w")])
  rows <- rows[!weighted | rows$w > 0, ]
  rows$.w <- if (weighted) rows$w else 1
  table <- anova(lm(formula, rows, weights = .w), lm(cells, rows, weights = .w))
  list(formula = formula, weighted = weighted, test = c(table$F[2], table$Df[2], table$Res.Df[2], table$`Pr(>F)`[2]))
}
lack_of_fit <- list(
  pure("y ~ k", "y ~ factor(k)", FALSE), pure("y ~ k + b", "y ~ factor(k):b", TRUE),
  pure("log(y) ~ k * a + b", "log(y) ~ factor(k):a:b", FALSE)
)

matrices <- lapply(c("y ~ x * b + log(u + 10)", "y ~ 0 + a:b + g:x", "y ~ poly(z, 2) * a"), function(formula) {
  x <- unname(model.matrix(lm(formula, na.omit(d[all.vars(as.formula(formula))]))))
  list(formula = formula, first_rows = head(x, 4), rows = nrow(x), XtX = crossprod(x))
})

chain <- anova(lm(y ~ 1, fit$model), lm(y ~ x, fit$model), fit)
clustered <- lm(y ~ x + b, d)
v <- vcovCR(clustered, floor(sqrt(as.integer(rownames(clustered$model)) - 1)), "CR2")
joint <- function(columns) unlist(Wald_test(clustered, constrain_zero(columns), v)[c("Fstat", "df_denom", "p_val")])
at <- linear_contrast(clustered, v, list(case = t(c(1, 9, 0, 1))))
cr2 <- list(x = joint(2), b = joint(3:4), overall = joint(2:4), limits = c(at$CI_L, at$CI_U))

answers <- list(cr2 = cr2, delta = delta, lack_of_fit = lack_of_fit, matrices = matrices, chain = list(f = chain$F[-1], p = chain$`Pr(>F)`[-1]))
writeLines(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = I(12)), "tests/reference/inference.json")
