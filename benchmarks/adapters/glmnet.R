# glmnet and cv.glmnet.

source("benchmarks/adapters/serve.R")
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)  # finish every alpha

FAMILIES <- c(squared = "gaussian", logistic = "binomial", softmax = "multinomial",
              poisson = "poisson")

fit <- function(routine, job, tol, ...) {
  bounds <- if (is.null(job$bounds)) c(-Inf, Inf) else job$bounds
  routine(job$X, job$y, family = FAMILIES[[job$loss]], weights = job$weights,
          alpha = job$l1_ratio, lambda = job$alphas, standardize = job$standardize,
          lower.limits = bounds[1], upper.limits = bounds[2],
          control = list(thresh = tol, maxit = 1e8), ...)
}

serve(
  path = function(job, tol) fit(glmnet, job, tol),
  cv = function(job, tol) fit(cv.glmnet, job, tol, foldid = job$fold)$cvm
)
