# quantreg's rq.fit.lasso, which solves one alpha at a time.

source("benchmarks/adapters/serve.R")
suppressMessages(library(quantreg))

# At the median it minimises (sum |r| + lambda |b|) / 2, so lambda is n alpha.
median_path <- function(X, y, alphas, tol) {
  design <- cbind(1, X)
  coef <- sapply(alphas, function(alpha) {
    rq.fit.lasso(design, y, lambda = length(y) * alpha, eps = tol)$coefficients
  })
  list(beta = coef[-1, , drop = FALSE], a0 = coef[1, ])
}

path <- function(job, tol) median_path(job$X, job$y, job$alphas, tol)

cv <- function(job, tol) {
  path(job, tol)
  errors <- lapply(split(seq_along(job$y), job$fold), function(test) {
    fit <- median_path(job$X[-test, ], job$y[-test], job$alphas, tol)
    colSums(abs(job$y[test] - cbind(1, job$X[test, ]) %*% rbind(fit$a0, fit$beta)))
  })
  Reduce(`+`, errors) / length(job$y)
}

serve(path, cv)
