# Rscript many.R > many.json
suppressMessages({library(nlme); library(sandwich); library(jsonlite)})
d <- read.csv("../../src/betahat/data/penguins.csv")
d <- d[complete.cases(d[c("body_mass_g", "flipper_length_mm", "bill_depth_mm")]), ]
f <- body_mass_g ~ flipper_length_mm + bill_depth_mm
fits <- lmList(body_mass_g ~ flipper_length_mm + bill_depth_mm | species, d, pool = FALSE)
chow <- anova(lm(f, d), lm(update(f, . ~ species * (.)), d))
outcomes <- summary(lm(cbind(bill_length_mm, bill_depth_mm, flipper_length_mm, body_mass_g) ~ island, d))
q <- sapply(outcomes, function(fit) coef(fit)[3, 4])
cat(toJSON(list(
  coef = unname(as.matrix(coef(fits))),
  se = unname(t(sapply(fits, function(fit) sqrt(diag(vcov(fit)))))),
  HC3 = unname(t(sapply(fits, function(fit) sqrt(diag(vcovHC(fit, "HC3")))))),
  HAC = unname(t(sapply(fits, function(fit) sqrt(diag(NeweyWest(fit, lag = 3, prewhite = FALSE)))))),
  chow = c(chow$F[2], chow$Df[2], chow$Res.Df[2], chow$`Pr(>F)`[2]),
  bartlett = bartlett.test(unname(lapply(fits, identity)))$p.value,
  adjusted = sapply(c("holm", "BH", "bonferroni"), function(method) unname(p.adjust(q, method)), simplify = FALSE)
), digits = NA, pretty = TRUE, auto_unbox = TRUE), "\n")
