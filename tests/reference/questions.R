# R's answers to questions about fits of mixed.csv. Run from the repository's root:  Rscript tests/reference/questions.R
# Writes questions.json. Type 3 is car's on contr.sum; where cells are empty, it is drop1's on that coding.

suppressPackageStartupMessages({ library(car); library(emmeans); library(sandwich) })
path <- function(name) file.path("tests/reference", name)
all_rows <- read.csv(path("mixed.csv"), stringsAsFactors = TRUE, na.strings = c("", "NA"))
all_rows$flag <- factor(all_rows$flag)

fitted_by_r <- function(formula, weights = NULL, sum_to_zero = FALSE, among = formula) {
  formula <- as.formula(gsub("C(", "factor(", formula, fixed = TRUE))
  d <- na.omit(all_rows[c(all.vars(as.formula(among)), weights)])
  d$.w <- if (is.null(weights)) 1 else d[[weights]]
  old <- options(contrasts = c(if (sum_to_zero) "contr.sum" else "contr.treatment", "contr.poly"))
  on.exit(options(old))
  do.call(lm, c(list(formula, d), if (!is.null(weights)) list(weights = d$.w)))
}

rows_of <- function(table, fit, sum_sq = "Sum Sq", f = "F value") {
  table <- as.data.frame(table)[match(attr(terms(fit), "term.labels"), rownames(table)), ]
  list(df = I(table$Df), sum_sq = if (!is.null(sum_sq)) I(table[[sum_sq]]), f = I(table[[f]]), p_value = I(table$`Pr(>F)`))
}

analysis <- function(formula, weights = NULL) {
  fit <- fitted_by_r(formula, weights)
  coded <- fitted_by_r(formula, weights, sum_to_zero = TRUE)
  whole <- !anyNA(coef(fit))
  third <- if (whole) rows_of(Anova(coded, type = 3), fit) else rows_of(drop1(coded, . ~ ., test = "F"), fit, "Sum of Sq")
  robust <- function(model, type) rows_of(Anova(model, type = type, vcov. = vcovHC(model, "HC3")), fit, NULL, "F")
  list(
    formula = formula, weights = weights,
    classical = list(rows_of(anova(fit), fit), rows_of(suppressMessages(Anova(fit, type = 2)), fit), third),
    HC3 = if (whole) suppressMessages(list(robust(fit, 2), robust(coded, 3)))
  )
}

analyses <- c(
  lapply(c(
    "y ~ x + z", "y ~ a * b", "y ~ b + m + g", "y ~ a * b * flag", "y ~ x * b + u * a", "y ~ x * a * b", "y ~ b / a",
    "y ~ b / x", "y ~ poly(z, 2) * b + C(k)", "y ~ x * u * a", "y ~ (x + a + b + C(k))^2", "y ~ b * g", "y ~ b * g + x * a",
    "y ~ g / b", "y ~ x + z + total + b", "y ~ 0 + b + a + x", "y ~ 0 + a * b", "y ~ 0 + x + z", "y ~ a / b * flag",
    "log(y) ~ a * b + offset(u / 10)"
  ), analysis),
  lapply(c("y ~ a * b + x", "y ~ x * g", "y ~ b * g"), analysis, weights = "w")
)

# emmeans tests the contrasts of marginal means, which is type 3 by another route.
marginal <- lapply(c("y ~ a * b * flag", "y ~ b * g"), function(formula) {
  table <- suppressMessages(joint_tests(fitted_by_r(formula)))
  table <- table[table$`model term` != "(confounded)", ]
  list(formula = formula, term = I(as.character(table$`model term`)), df = I(table$df1), f = I(table$F.ratio))
})

hypothesis <- function(formula, ours, theirs, weights = NULL) {
  fit <- fitted_by_r(formula, weights)
  plain <- linearHypothesis(fit, theirs)
  robust <- linearHypothesis(fit, theirs, vcov. = vcovHC(fit, "HC3"))
  list(
    formula = formula, weights = weights, hypotheses = I(ours), df = plain$Df[2], sum_sq = plain$`Sum of Sq`[2],
    classical = c(plain$F[2], plain$`Pr(>F)`[2]), HC3 = c(robust$F[2], robust$`Pr(>F)`[2])
  )
}

hypotheses <- list(
  hypothesis("y ~ x + z + u", "x = -z", "x + z = 0"),
  hypothesis("y ~ x + z + u", c("x = 1.5", "2*u - z/4 = 1"), c("x = 1.5", "2 u - 0.25 z = 1")),
  hypothesis("y ~ x + z + u", "x - 1 = u = 0.5", c("x = 1.5", "u = 0.5"), "w"),
  hypothesis("y ~ x + z + u", "Intercept + 10*x = 36, u", c("(Intercept) + 10 x = 36", "u = 0")),
  hypothesis("y ~ x * b", "b:x", c("x:bnorth = 0", "x:bwest = 0")),
  hypothesis("y ~ x * b", "b", c("bnorth = 0", "bwest = 0"), "w"),
  hypothesis("y ~ x * b", "b + x:b", c("bnorth = 0", "bwest = 0", "x:bnorth = 0", "x:bwest = 0")),
  hypothesis("y ~ x * b", c("b = 0", "x + x:b[T.west] = 1"), c("bnorth = 0", "bwest = 0", "x + x:bwest = 1")),
  hypothesis("y ~ g + m + a", c("g[T.q] = g[T.r] = g[T.s]", "a"), c("gq = gr", "gr = gs", "alo = 0"))
)

comparison <- function(small, big, weights = NULL) {
  table <- anova(fitted_by_r(small, weights, among = big), fitted_by_r(big, weights))
  list(
    small = small, big = big, weights = weights,
    df = table$Df[2], sum_sq = table$`Sum of Sq`[2], f = table$F[2], p_value = table$`Pr(>F)`[2]
  )
}

comparisons <- list(
  comparison("y ~ x + b", "y ~ x * b + z"), comparison("y ~ 1", "y ~ x", "w"),
  comparison("y ~ z + I(z^2)", "y ~ poly(z, 4) + x"), comparison("y ~ poly(z, 2)", "y ~ z + I(z^2) + u", "w"),
  comparison("y ~ k + x", "y ~ C(k) + x"), comparison("y ~ 0 + b", "y ~ b * a"), comparison("y ~ b", "y ~ 0 + b:a"),
  comparison("y ~ I(x + z)", "y ~ x + z"), comparison("y ~ u + offset(1.5 * x)", "y ~ u + x"),
  comparison("y ~ x + b", "y ~ x + z + total + b"), comparison("y ~ 0 + x", "y ~ x"),
  comparison("y ~ b + g", "y ~ b * g", "w"), comparison("y ~ x", "y ~ x + m")
)

answers <- list(analyses = analyses, marginal = marginal, hypotheses = hypotheses, comparisons = comparisons)
as_json <- function(case) jsonlite::toJSON(case, auto_unbox = TRUE, digits = I(12), na = "null", null = "null")
section <- function(name) sprintf('"%s": [\n%s\n]', name, paste(vapply(answers[[name]], as_json, ""), collapse = ",\n"))
writeLines(c("{", paste(vapply(names(answers), section, ""), collapse = ",\n"), "}"), path("questions.json"))
