# Fit the calibrated model to a csv, and print the seconds of the fit alone and the three variances.
suppressMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
sessions <- read.csv(arguments[1], stringsAsFactors = TRUE)
seconds <- Inf
for (i in seq_len(as.integer(arguments[2]))) {
  start <- Sys.time()
  fit <- lmer(score ~ 0 + agent_id + (1 | human_id) + (1 | task_id), sessions)
  seconds <- min(seconds, as.numeric(Sys.time() - start, units = "secs"))
}
parts <- VarCorr(fit)
cat(format(c(seconds, parts$human_id[1], parts$task_id[1], sigma(fit)^2), digits = 12))
