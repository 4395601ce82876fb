# R's BMS on the example data, by enumeration. Run from the repository's root:  Rscript tests/reference/averaging.R
# Reads src/betahat/data and writes averaging.json.

library(BMS)
houses <- read.csv("src/betahat/data/houses.csv")
houses <- houses[seq(1, nrow(houses), 20), ]
penguins <- read.csv("src/betahat/data/penguins.csv", na.strings = c("", "NA"))
numbers <- "age + log(area) + log(lot) + basement + bedrooms + bathrooms + garage + condition + latitude + longitude"
further <- "sqrt(age) + area + lot + sqrt(basement) + log1p(bedrooms) + log1p(bathrooms) + log1p(garage) + log(condition)"

one <- function(name, d, formula, keep = character(), g = NULL) {
  frame <- model.frame(as.formula(formula), d)
  terms <- names(frame)[-1]
  frame <- setNames(as.data.frame(lapply(frame, as.numeric)), c("y", paste0("x", seq_along(terms))))
  few <- length(terms) <= 10
  result <- bms(
    frame, mcmc = "enumerate", nmodel = if (few) 2^length(terms) - 1 else 5, g = if (is.null(g)) "UIP" else g,
    fixed.reg = match(keep, terms), user.int = FALSE
  )
  table <- coef(result, order.by.pip = FALSE, include.constant = TRUE)
  slopes <- seq_along(terms)
  found <- list(
    data = name, formula = formula, keep = I(keep), g = g, inclusion = table[slopes, "PIP"],
    intercept = table["(Intercept)", "Post Mean"], mean = table[slopes, "Post Mean"], sd = table[slopes, "Post SD"],
    leading = unname(pmp.bma(result)[1:5, 1] / pmp.bma(result)[1, 1])
  )
  if (few) {
    density <- pred.density(result, frame[1:3, -1], n = 4000)  # on a grid; it fails on the empty model, which is left out
    limits <- quantile(density, c(0.025, 0.975))
    found <- c(found, list(prediction = unname(density$fit), lower = unname(limits[, 1]), upper = unname(limits[, 2])))
  }
  found
}

jsonlite::write_json(list(
  one("houses", houses, paste("log(price) ~", numbers)),
  one("houses", houses, paste("log(price) ~", numbers), keep = c("bedrooms", "latitude")),
  one("houses", houses, paste("log(price) ~", numbers), g = 20),
  one("houses", houses, paste("log(price) ~", numbers, "+", further)),
  one("penguins", penguins, "body_mass_g ~ bill_length_mm + bill_depth_mm + flipper_length_mm + I(sex == \"male\")")
), "tests/reference/averaging.json", auto_unbox = TRUE, digits = 12, pretty = TRUE, null = "null")
