# Writes inputs.csv and fits.csv, for test_glmnet.py. Run from this folder: Rscript make.R
# The stored files come from glmnet 5.0.

suppressMessages(library(glmnet))
set.seed(1)

n <- 90
p <- 8
X <- (matrix(rnorm(n * p), n) + rnorm(n)) * (runif(n * p) < 0.7)  # correlated, with zeros
eta <- X %*% cbind(c(0.6, -0.5, 0.4, 0, 0, 0.2, 0, 0), c(0, 0.8, 0, -0.6, 0.5, 0, 0, 0), 0)
X <- round(X %*% diag(c(1, 2, 0.5, 1, 10, 1, 0.1, 3)), 3)
targets <- list(
  squared = round(2 + 3 * eta[, 1] + 2 * rnorm(n), 3),
  logistic = rbinom(n, 1, plogis(2 * eta[, 1])),
  poisson = rpois(n, exp(0.5 + eta[, 1])),
  softmax = apply(exp(2 * eta), 1, function(odds) sample(0:2, 1, prob = odds))
)
weights <- round(runif(n, 0.2, 3), 2) * (seq_len(n) %% 15 != 0)
offsets <- round(matrix(rnorm(n * 3, sd = 0.4), n), 2)
write.csv(data.frame(x = X, targets, weights, offset = offsets), "inputs.csv", row.names = FALSE)

factors <- c(1, 0, 2, 0.5, 1, 3, 1, 1)
bounds <- list(lower = c(-0.05, -Inf, 0, -0.2, 0, -Inf, -1, 0),
               upper = c(0.3, Inf, Inf, 0.2, 0.02, 0, 1, Inf))
cases <- list(
  "lasso" = list(),
  "elastic net" = list(l1_ratio = 0.4),
  "ridge" = list(l1_ratio = 0),
  "weights" = list(weights = weights),
  "offset" = list(offset = TRUE),
  "factors" = list(factors = factors),
  "bounds" = bounds,
  "raw scale" = list(standardize = FALSE),
  "no intercept" = list(standardize = FALSE, intercept = FALSE),
  "everything" = c(list(l1_ratio = 0.4, weights = weights, offset = TRUE, factors = factors), bounds)
)
defaults <- list(l1_ratio = 1, weights = rep(1, n), offset = FALSE, factors = rep(1, p),
                 lower = -Inf, upper = Inf, standardize = TRUE, intercept = TRUE)
families <- c(squared = "gaussian", logistic = "binomial", poisson = "poisson",
              softmax = "multinomial")
alphas <- c(0.2, 0.05, 0.005)

fit <- function(loss, name) {
  case <- modifyList(defaults, cases[[name]])
  y <- targets[[loss]]
  offset <- if (case$offset) if (loss == "softmax") offsets else offsets[, 1]
  # Undo glmnet's scales. It divides squared loss's ridge term by sd(y), and rescales the factors.
  l1 <- case$l1_ratio
  l2 <- 1 - l1
  if (loss == "squared") {
    l2 <- l2 * sqrt(c(cov.wt(cbind(y - case$offset * offsets[, 1]), case$weights, method = "ML")$cov))
  }
  model <- glmnet(X, y, family = families[[loss]], weights = case$weights, offset = offset,
                  alpha = l1 / (l1 + l2), lambda = alphas * (l1 + l2) * mean(case$factors),
                  penalty.factor = case$factors, lower.limits = case$lower,
                  upper.limits = case$upper, standardize = case$standardize,
                  intercept = case$intercept, control = list(thresh = 1e-16, maxit = 1e6))
  by_class <- if (loss == "softmax") coef(model) else list(coef(model))
  do.call(rbind, lapply(by_class, function(b) {
    data.frame(loss, case = name, alpha = alphas, b = signif(unname(t(as.matrix(b))), 8))
  }))
}

grid <- expand.grid(name = names(cases), loss = names(families), stringsAsFactors = FALSE)
write.csv(do.call(rbind, Map(fit, grid$loss, grid$name)), "fits.csv", row.names = FALSE)
