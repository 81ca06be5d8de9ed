# Writes summaries.csv, summary.gam's answers for test_summary.py. Run it from this folder.
library(mgcv)
adjusts <- c(
  "z + site", "s(age) + z * site", "poly(age, 3) + I(z > 0)", "factor(floor(age/20)):z + log(age)",
  "s(age, bs = 'ts') + s(z, bs = 'ts')", "s(age, bs = 'cr', k = 5) + s(z)"
)
cases <- rbind(
  expand.grid(file = "covariates", bs = c("tp", "ts"), method = "REML", adjust = adjusts),
  expand.grid(
    file = c("wave_60", "unrelated_300", "linear_uniform_60", "spreading_300"),
    bs = c("tp", "ts", "cr", "cc", "ps"), method = c("REML", "GCV.Cp"), adjust = ""
  )
)
answers <- do.call(rbind, apply(cases, 1, function(case) {
  data <- read.csv(sprintf("data/%s.csv", case[["file"]]))
  terms <- c(sprintf("s(x, bs = '%s')", case[["bs"]]), if (nzchar(case[["adjust"]])) case[["adjust"]])
  found <- summary(gam(reformulate(terms, "y"), data = data, method = case[["method"]]))
  table <- rbind(found$p.table, found$s.table, fit = c(found$r.sq, found$dev.expl, found$scale, found$n))
  colnames(table) <- c("a", "b", "c", "d")
  data.frame(t(case), term = rownames(table), signif(table, 7), row.names = NULL)
}))
write.csv(answers, "summaries.csv", row.names = FALSE)
