# Clustered errors by fixest and clubSandwich. Run from the repository's root, in an R that has the package:
#   Rscript tests/reference/clusters.R fixest;  Rscript tests/reference/clusters.R clubSandwich
# Each writes clusters-PACKAGE.csv. The first also simulates the panel, clusters.csv.

path <- function(name) file.path("tests/reference", name)
package <- commandArgs(TRUE)[1]
suppressPackageStartupMessages(library(package, character.only = TRUE))

if (package == "fixest") {
  set.seed(14)
  d <- expand.grid(year = 2001:2009, id = 1:36)
  d <- d[runif(nrow(d)) < 0.8, ]
  d$state <- paste0("s", pmin(d$id %% 13, 9))
  d$firm <- 2 * pmin(d$id %% 13, 9) + rbinom(nrow(d), 1, 0.5)
  d$job <- sample(letters[1:5], nrow(d), TRUE)
  # Singletons: two alone, and a chain in which each becomes one when the one before has gone.
  d <- rbind(d, data.frame(year = c(2001, 2002, 2010, 2010, 2011, 2011, 2003), id = c(40, 41, 42, 43, 43, 44, 44),
                           state = c("s1", "t1", "t2", "t3", "t3", "t4", "t4"), firm = c(2, 30:35), job = "a"))
  shock <- function(by) rnorm(length(unique(by)))[as.integer(factor(by))]
  d$x <- round(rnorm(nrow(d)) + shock(d$state) + shock(paste(d$state, d$year)), 3)
  d$z <- round(rexp(nrow(d)) + shock(d$year), 3)
  d$w <- round(runif(nrow(d), 0.3, 3), 2)
  d$y <- round(0.2 * d$x + shock(d$id) + shock(d$year) + shock(d$state) * d$z + rnorm(nrow(d)), 3)
  write.csv(d, path("clusters.csv"), row.names = FALSE, quote = FALSE)
}
d <- read.csv(path("clusters.csv"))

by_fixest <- function(factors, cluster, weights) {
  formula <- as.formula(paste("y ~ x + z", if (nzchar(factors)) paste("|", sub(":", "^", factors))))
  fit <- feols(formula, d, weights = if (nzchar(weights)) d$w else rep(1, nrow(d)), fixef.tol = 1e-11, notes = FALSE)
  asked <- as.formula(if (startsWith(cluster, "DK")) paste(cluster, "~ year") else paste("~", cluster))
  table <- coeftable(summary(fit, vcov = asked, vcov_fix = FALSE))[c("x", "z"), ]
  data.frame(se_x = table[1, 2], se_z = table[2, 2], p_x = table[1, 4])
}

# A weighted fit is that of the rows times the roots of their weights.
by_clubSandwich <- function(factors, cluster, weights) {
  dummies <- gsub("(\\w+)", "factor(\\1)", factors)
  root <- if (nzchar(weights)) sqrt(d$w) else 1
  X <- model.matrix(as.formula(paste("~ x + z", if (nzchar(factors)) paste("+", dummies))), d) * root
  X <- X[, !is.na(coef(lm(d$y ~ 0 + X)))]
  fit <- lm(I(y * root) ~ 0 + X, d)
  V <- vcovCR(fit, d[[cluster]], "CR2")
  t <- coef_test(fit, V, coefs = 2:3)
  joint <- Wald_test(fit, constrain_zero(2:3), V, test = "HTZ")
  data.frame(se_x = t$SE[1], se_z = t$SE[2], df_x = t$df_Satt[1], df_z = t$df_Satt[2], f = joint$Fstat, df = joint$df_denom)
}

factors <- c("", "id", "year", "id + year", "id + firm", "id + job", "state:year", "id + year + job")
clusters <- c("id", "state", if (package == "fixest") c("id + year", "state + job + year", "DK", "DK(3)"))
cases <- expand.grid(factors = factors, cluster = clusters, weights = c("", "w"), stringsAsFactors = FALSE)
answers <- do.call(rbind, Map(get(paste0("by_", package)), cases$factors, cases$cluster, cases$weights))
write.csv(cbind(cases, signif(answers, 12)), path(paste0("clusters-", package, ".csv")), row.names = FALSE)
