# Arguments: the tolerance, and 1 to cross-validate. Arrays are in the working folder.
suppressMessages({ library(glmnet); library(doMC) })
registerDoMC(2)
options <- as.numeric(commandArgs(trailingOnly = TRUE))
read <- function(name) readBin(name, "double", file.size(name) / 8)

shape <- read("shape")
x <- if (file.exists("rows")) {
  sparseMatrix(i = read("rows"), p = read("starts"), x = read("values"), dims = shape[1:2], index1 = FALSE)
} else {
  matrix(read("values"), shape[1])
}
arguments <- list(
  x, read("y"), family = if (shape[3] > 1) "multinomial" else "gaussian", lambda = read("alphas"),
  standardize = FALSE, thresh = options[1],
  maxit = if (shape[3] > 1) 1e5 else 1e8  # its multinomial fit can cycle for as long as it is let
)
folds <- list(foldid = read("folds") + 1, parallel = TRUE)
solve <- function() {
  if (options[2]) do.call(cv.glmnet, c(arguments, folds))$glmnet.fit else do.call(glmnet, arguments)
}
seconds <- system.time(fit <- solve())[["elapsed"]]
if (seconds < 2) seconds <- system.time(solve())[["elapsed"]]  # warm

writeBin(seconds, "seconds")
writeBin(as.vector(as.matrix(if (is.list(fit$beta)) do.call(rbind, fit$beta) else fit$beta)), "coefs")
writeBin(as.vector(fit$a0), "intercepts")
