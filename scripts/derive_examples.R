# Writes the shipped examples to src/betahat/data; NOTICE there has their credits.
# Run from the repository's root, with R's modeldata and Python's statsmodels installed:
#   Rscript scripts/derive_examples.R

save_example <- function(rows, name) {
  write.csv(rows, file.path("src/betahat/data", paste0(name, ".csv")), row.names = FALSE, quote = FALSE, na = "")
}

ames <- modeldata::ames
types <- c(OneFam = "detached", Duplex = "duplex", Twnhs = "townhouse", TwnhsE = "townhouse end", TwoFmCon = "two-family")
neighborhood <- gsub("_", " ", ames$Neighborhood)
neighborhood[neighborhood == "Blueste"] <- "Bluestem"
neighborhood[neighborhood == "Iowa DOT and Rail Road"] <- "Iowa DOT"
neighborhood[neighborhood == "South and West of Iowa State University"] <- "Southwest of ISU"
save_example(data.frame(
  price = ames$Sale_Price,
  age = pmax(ames$Year_Sold - ames$Year_Built, 0),  # one house was sold in the year before it was finished
  area = ames$Gr_Liv_Area,
  type = unname(types[as.character(ames$Bldg_Type)]),
  neighborhood = neighborhood,
  lot = ames$Lot_Area,
  basement = ames$Total_Bsmt_SF,
  bedrooms = ames$Bedroom_AbvGr,
  bathrooms = ames$Full_Bath + ames$Half_Bath / 2,
  garage = ames$Garage_Cars,
  condition = as.integer(ames$Overall_Cond),
  central_air = ifelse(ames$Central_Air == "Y", "yes", "no"),
  latitude = round(ames$Latitude, 6),
  longitude = round(ames$Longitude, 6)
) |> format(scientific = FALSE, trim = TRUE, digits = 10, drop0trailing = TRUE), "houses")

save_example(modeldata::penguins, "penguins")

export <- "from statsmodels.datasets import sunspots; print(sunspots.load_pandas().data.to_csv(index=False))"
sunspots <- read.csv(text = system2("python", c("-c", shQuote(export)), stdout = TRUE))
save_example(setNames(sunspots, c("year", "sunspots")), "sunspots")
