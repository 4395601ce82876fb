# What R draws for one weighted model of mixed.csv. Run in this folder: Rscript pictures.R
d <- na.omit(read.csv("mixed.csv", na.strings = c("NA", ""))[c("y", "x", "z", "g", "w")])
fit <- lm(y ~ x + z + g, d, weights = w)
grid <- seq(min(d$x), max(d$x), length.out = 9)
smooth <- loess(y ~ x, d, span = 0.6, degree = 1, surface = "direct")
added <- car::avPlot(fit, "x", id = FALSE)
normal <- qqnorm(rstandard(fit), plot.it = FALSE)
unlink("Rplots.pdf")
jsonlite::write_json(
  list(
    x = d$x, y = d$y, grid = grid, loess = unname(predict(smooth, data.frame(x = grid))),
    added_x = unname(added[, 1] * sqrt(d$w)), added_y = unname(added[, 2] * sqrt(d$w)),
    qq_x = sort(normal$x), qq_y = sort(unname(normal$y)),
    fitted = unname(fitted(fit)), pearson = unname(residuals(fit, "pearson")), leverage = unname(hatvalues(fit))
  ),
  "pictures.json", digits = I(12)
)
