# Loads a shape analysis by fewmark for geomorph. In R: source("load.R", chdir = TRUE)
#
#   landmarks   p x k x n, scaled and with y upwards; missing points imputed, mirror images turned, nothing slid
#   coords      p x k x n, fewmark's Procrustes coordinates
#   Csize       centroid sizes; NA for a specimen without the others' scale
#   covariates  a data frame with a row for each specimen
#   sliders, links, land.pairs   matrices of landmark numbers, or NULL

read_table <- function(name) {
  if (!file.exists(name)) return(NULL)
  table <- read.csv(name, check.names = FALSE, colClasses = "character", na.strings = "", encoding = "UTF-8")
  # An apostrophe keeps spreadsheets from taking text for a formula.
  plain <- function(text) sub("^'(?='*[-=+@\\s])", "", text, perl = TRUE)
  table[] <- lapply(table, plain)
  setNames(table, plain(names(table)))
}

read_numbers <- function(name, columns = TRUE) {
  table <- read_table(name)
  if (!is.null(table)) do.call(cbind, lapply(table[columns], as.numeric))
}

read_shapes <- function(name) {
  values <- read_numbers(name, -1)
  axes <- unique(sub(".*\\.", "", colnames(values)))
  points <- unique(sub("\\.[xyz]$", "", colnames(values)))
  shapes <- array(t(values), c(length(axes), length(points), nrow(values)), list(axes, points, read_table(name)[[1]]))
  aperm(shapes, c(2, 1, 3))
}

landmarks <- read_shapes("landmarks.csv")
coords <- read_shapes("procrustes.csv")
covariates <- read_table("specimens.csv")
# A column of F alone is a sex, not FALSE.
as_variable <- function(text) {
  numbers <- suppressWarnings(as.numeric(sub(",", ".", text, fixed = TRUE)))
  if (identical(is.na(numbers), is.na(text))) numbers else factor(text)
}
covariates[-1] <- lapply(covariates[-1], as_variable)
Csize <- setNames(covariates$Csize, dimnames(coords)[[3]])
sliders <- read_numbers("sliders.csv")
links <- read_numbers("links.csv")
land.pairs <- read_numbers("pairs.csv")

# Then, for example:
#   library(geomorph)
#   gpa <- gpagen(landmarks, curves = sliders)
#   plotAllSpecimens(gpa$coords, links = links)
#   gdf <- do.call(geomorph.data.frame, c(list(coords = gpa$coords), covariates))
#   summary(procD.lm(coords ~ log(Csize) + factor(group), data = gdf))
