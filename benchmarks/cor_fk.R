# Prints the median seconds of pcaPP::cor.fk: Rscript cor_fk.R DOUBLES SAMPLES REPEATS
# DOUBLES is a file of float64 values, a variable after another.
arguments <- commandArgs(trailingOnly = TRUE)
X <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), as.integer(arguments[2]))
cor_fk <- pcaPP::cor.fk
cat(median(replicate(as.integer(arguments[3]), system.time(cor_fk(X))[["elapsed"]])))
