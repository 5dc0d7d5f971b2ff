# What the R adapters share. serve.py describes the requests, and job.py the files.

suppressMessages(library(Matrix))

read_job <- function(folder) {
  doubles <- function(name) {
    file <- file.path(folder, name)
    if (file.exists(file)) readBin(file, "double", file.size(file) / 8)
  }
  settings <- as.list(read.dcf(file.path(folder, "settings"))[1, ])
  shape <- as.integer(c(settings$n, settings$p))
  X <- doubles("X")
  if (is.null(X)) {
    X <- new("dgCMatrix", x = doubles("data"), i = as.integer(doubles("indices")),
             p = as.integer(doubles("indptr")), Dim = shape)
  } else {
    dim(X) <- shape
  }
  list(X = X, y = doubles("y"), fold = doubles("fold") + 1, alphas = doubles("alphas"),
       weights = doubles("weights"), bounds = doubles("bounds"), loss = settings$loss,
       l1_ratio = as.numeric(settings$l1_ratio), standardize = settings$standardize == "True")
}

# `beta` is a list with one p x m matrix for each class, and `a0` is classes x m.
write_path <- function(folder, beta, a0) {
  triplets <- do.call(rbind, lapply(seq_along(beta), function(k) {
    entries <- mat2triplet(as(beta[[k]], "generalMatrix"))
    cbind((entries$j - 1) * length(beta) + k - 1, entries$i - 1, entries$x)
  }))
  writeBin(as.numeric(triplets), file.path(folder, "coef"))
  writeBin(as.numeric(a0), file.path(folder, "intercept"))
}

serve <- function(path, cv) {
  now <- function() as.numeric(Sys.time())
  input <- file("stdin", "r")
  while (length(line <- readLines(input, 1))) {
    words <- strsplit(line, " ")[[1]]
    best <- 0
    if (words[1] == "load") {
      folder <- sub("load ", "", line)
      job <- read_job(folder)
    } else {
      call <- if (words[1] == "path") path else cv
      deadline <- now() + as.numeric(words[3])
      best <- Inf
      repeat {
        start <- now()
        result <- call(job, as.numeric(words[2]))
        best <- min(best, now() - start)
        if (now() + best > deadline) break
      }
      if (words[1] == "path") {
        write_path(folder, if (is.list(result$beta)) result$beta else list(result$beta), result$a0)
      } else {
        writeBin(as.numeric(result), file.path(folder, "curve"))
      }
    }
    cat(best, "\n")
    flush(stdout())
  }
}
