# R's answers for a range of formulas. Run from the repository's root:  Rscript tests/reference/lm.R
# Writes mixed.csv, mixed.new.csv (rows to predict) and lm.json, which has one entry for each formula.
#
# Where betahat's conventions differ from lm's defaults, R is asked for betahat's:
# - incomplete rows and zero weights go first, so poly() and scale() see only the rows used;
# - R-squared and F compare the model with a constant whenever its columns span one, and allow for an offset;
# - a prediction that is not estimable is null, and a new case has weight 1.
# `names` are in betahat's spelling, without spaces; the parts of an interaction are in R's order.

path <- function(name) file.path("tests/reference", name)

set.seed(20240611)
simulate <- function(n) {
  d <- data.frame(
    x = round(rnorm(n, 10, 2), 3), z = round(runif(n, 0.5, 6), 3), u = round(rnorm(n), 3), m = round(rnorm(n, 50, 9), 1),
    k = sample(c(1, 2, 10), n, TRUE), a = sample(c("hi", "lo"), n, TRUE), b = sample(c("east", "north", "west"), n, TRUE),
    g = sample(c("p", "q", "r", "s"), n, TRUE), flag = runif(n) < 0.4
  )
  d$total <- d$x + d$z
  d
}
d <- simulate(200)
d$g[d$g == "s" & d$b == "west"] <- "p"  # an empty cell of b:g
d <- cbind(y = round(with(d, 20 + 1.5 * x - 0.3 * z^2 + u * (a == "lo") + 2 * (b == "north") + flag + rnorm(200, 0, 2)), 3), d)
d$w <- round(runif(200, 0.2, 3), 2)
d$w0 <- replace(d$w, c(4, 50, 51), c(0, 0, NA))
d$m[sample(200, 12)] <- NA
d$g[sample(200, 5)] <- NA
d$y[c(17, 120)] <- NA
new <- simulate(6)
new[1, c("b", "g")] <- c("west", "s")
new$x[2] <- 25
new$total <- new$x + new$z
new$m[3] <- NA
write.csv(d, path("mixed.csv"), row.names = FALSE, quote = FALSE, na = "")
write.csv(new, path("mixed.new.csv"), row.names = FALSE, quote = FALSE, na = "")
d <- read.csv(path("mixed.csv"), na.strings = "", stringsAsFactors = TRUE)
new <- read.csv(path("mixed.new.csv"), na.strings = "", stringsAsFactors = TRUE)
for (name in c("a", "b", "g")) new[[name]] <- factor(new[[name]], levels(d[[name]]))

case <- function(formula, weights = NULL, columns = NULL) list(formula = formula, weights = weights, columns = columns)
cases <- c(
  lapply(c(
    "y ~ 1", "y ~ x", "y ~ x + z + u", "y ~ x + m", "y ~ a", "y ~ g", "y ~ flag", "y ~ x + a + b + g + flag",
    "y ~ C(k)", "y ~ x * factor(k)", 'y ~ x + C(b, baseline="west")', 'y ~ x * C(g, baseline="r")',
    "y ~ x * z", "y ~ x:z", "y ~ x * z * u", "y ~ x * b", "y ~ x:b", "y ~ b + x:b", "y ~ x + x:b", "y ~ x * flag",
    "y ~ a * b", "y ~ a:b", "y ~ a + a:b", "y ~ b + a:b", "y ~ a * b * flag", "y ~ x * a * b", "y ~ x * z * a * flag",
    "y ~ a + b + a:b:flag", "y ~ x:a:b", "y ~ x:a + z:a", "y ~ a:x + b + z", "y ~ (x + z):b", "y ~ (x + z) * (a + flag)",
    "y ~ a/b", "y ~ b/x", "y ~ a/b/x", "y ~ (a + b)/x", "y ~ b/(x + z)",
    "y ~ (a + b + x)^2", "y ~ (x + z + u + a)^3", "y ~ (a + b + x)^2 - a:b", "y ~ x * b - b", "y ~ x + z + x - z",
    "y ~ 0 + x", "y ~ x + z - 1", "y ~ 0 + b", "y ~ 0 + x + a + b", "y ~ 0 + a:b", "y ~ 0 + a * b", "y ~ 0 + x:b",
    "y ~ 0 + b/x", "y ~ 0 + flag + x",
    "y ~ poly(x, 2)", "y ~ poly(z, 4) + a", "y ~ poly(x, 2) * b", "y ~ poly(x, 2):poly(z, 2)", "y ~ poly(m, 3)",
    "y ~ x + I(x^2) + I(x^3)", "y ~ I(x * z) + I(x / z) + I(1 / z)", "y ~ I((x - 10)^2) + I(-z^2)",
    "log(y) ~ log(x) + sqrt(z)", "sqrt(y) ~ exp(u) + abs(u) + log1p(z)", "log10(y) ~ log2(x) * a",
    "I(y / z) ~ sin(x) + cos(2 * x)", "y ~ scale(x) + scale(m)", "scale(y) ~ scale(x) * scale(z)",
    "y ~ center(x) * b + I(center(x)^2)", "y ~ scale(log(z))",
    "y ~ z + offset(x)", "log(y) ~ a + u + offset(log(x))", "y ~ 0 + z + offset(2 * x) + offset(u)",
    "y ~ x + z + total", "y ~ total + x + z + u", "y ~ x + I(2 * x) + a", "y ~ k + C(k)", "y ~ b * g", "y ~ x + b:g"
  ), case),
  list(
    case("y ~ .", columns = c("y", "x", "m", "b", "flag")),
    case("y ~ . - u", columns = c("x", "y", "u", "g")),
    case("log(y) ~ .^2", columns = c("y", "x", "z", "a")),
    case("y ~ . + x:a + I(z^2)", columns = c("y", "x", "z", "a")),
    case("y ~ x + z", "w"), case("log(y) ~ x * b + m", "w"), case("y ~ 0 + x", "w"), case("y ~ 0 + g + x", "w"),
    case("y ~ poly(x, 2) + scale(z)", "w"), case("y ~ z + offset(x)", "w"), case("y ~ x + z + total + a", "w"),
    case("y ~ x + a * b", "w0")
  )
)

in_r <- function(text) {
  text <- gsub('C\\((\\w+), ?baseline=("\\w+")\\)', "relevel(\\1, \\2)", text)
  gsub("\\bC\\(", "as.factor(", text)
}

contr.bracketed <- function(n, ...) {
  coding <- contr.treatment(n, ...)
  colnames(coding) <- paste0("[T.", colnames(coding), "]")
  coding
}
options(contrasts = c("contr.bracketed", "contr.poly"))

our_names <- function(fit) {
  variables <- names(fit$model)[order(-nchar(names(fit$model)))]
  part <- function(text) {
    if (text == "(Intercept)") return("Intercept")
    variable <- variables[startsWith(text, variables)][1]
    level <- sub("TRUE", "True", sub("FALSE", "False", substring(text, nchar(variable) + 1)))
    variable <- sub("as.factor", "C", sub("relevel\\((\\w+), ", "C(\\1,baseline=", variable))
    paste0(gsub(" ", "", variable), if (level == "" || startsWith(level, "[")) level else paste0("[", level, "]"))
  }
  vapply(strsplit(names(coef(fit)), ":"), function(parts) paste(vapply(parts, part, ""), collapse = ":"), "")
}

answers <- function(case) {
  rows <- if (is.null(case$columns)) d else d[case$columns]
  formula <- formula(terms(as.formula(in_r(case$formula)), data = rows))
  rows$weight <- if (is.null(case$weights)) 1 else d[[case$weights]]
  rows <- droplevels(rows[complete.cases(rows[c(all.vars(formula), "weight")]) & rows$weight > 0, ])
  center <- function(x) x - mean(rows$x)  # only x is centred, and new rows take the mean of the fitted ones
  fit <- lm(formula, rows, weights = weight)
  design <- model.matrix(fit)

  centred <- qr(cbind(design, 1))$rank == fit$rank
  response <- as.vector(model.response(fit$model)) - if (is.null(fit$offset)) 0 else fit$offset
  null <- lm(if (centred) response ~ 1 else response ~ 0, weights = rows$weight)
  overall <- anova(null, lm(response ~ 0 + design, weights = rows$weight))
  r_squared <- 1 - deviance(fit) / deviance(null)

  table <- coef(summary(fit))[match(names(coef(fit)), rownames(coef(summary(fit)))), , drop = FALSE]
  limits <- confint(fit)
  mean <- suppressWarnings(predict(fit, new, interval = "confidence"))
  single <- suppressWarnings(predict(fit, new, interval = "prediction", weights = 1))
  right <- delete.response(terms(fit))
  new_design <- model.matrix(right, model.frame(right, new, na.action = na.pass, xlev = fit$xlevels))
  estimable <- apply(new_design, 1, function(row) !anyNA(row) && qr(rbind(design, row))$rank == fit$rank)
  mean[!estimable, ] <- single[!estimable, ] <- NA

  column <- function(values) I(unname(as.vector(values)))
  list(
    formula = case$formula, r_formula = in_r(case$formula), weights = case$weights, columns = case$columns,
    names = column(our_names(fit)), estimate = column(coef(fit)),
    std_error = column(table[, 2]), t = column(table[, 3]), p_value = column(table[, 4]),
    lower = column(limits[, 1]), upper = column(limits[, 2]),
    n = nobs(fit), df_resid = fit$df.residual, sigma = sigma(fit), sse = deviance(fit), sst = deviance(null),
    centred = centred, r_squared = r_squared, adj_r_squared = 1 - (1 - r_squared) * null$df.residual / fit$df.residual,
    f = overall$F[2], f_p_value = overall$`Pr(>F)`[2],
    aic = extractAIC(fit)[2], bic = extractAIC(fit, k = log(nobs(fit)))[2], log_likelihood = as.numeric(logLik(fit)),
    first_fitted = column(head(fitted(fit), 3)), first_residuals = column(head(residuals(fit), 3)),
    predict = list(
      prediction = column(mean[, 1]), mean_lower = column(mean[, 2]), mean_upper = column(mean[, 3]),
      lower = column(single[, 2]), upper = column(single[, 3])
    )
  )
}

as_json <- function(case) jsonlite::toJSON(answers(case), auto_unbox = TRUE, digits = I(13), na = "null", null = "null")
writeLines(c("[", paste(vapply(cases, as_json, ""), collapse = ",\n"), "]"), path("lm.json"))
