format: jb-book
root: index
parts:
  - chapters:
      - file: chapters/preface
      - file: docs/setup
  - caption: Dependence
    numbered: 1
    chapters:
      - file: chapters/dependence
  - caption: Mixed models
    numbered: 1
    chapters:
      - file: chapters/linear
      - file: chapters/glmm
      - file: chapters/marginal
      - file: chapters/growth
      - file: chapters/multilevel
      - file: chapters/checking
  - caption: Bayes and shrinkage
    numbered: 1
    chapters:
      - file: chapters/hierarchical
      - file: chapters/shrinkage
  - caption: Marginal models
    numbered: 1
    chapters:
      - file: chapters/gee
      - file: chapters/counts
      - file: chapters/practice
  - caption: Choosing and planning
    numbered: 1
    chapters:
      - file: chapters/choosing
      - file: chapters/planning
  - caption: Solutions
    chapters:
      - file: solutions/effective_size
      - file: solutions/three_measurements
      - file: solutions/pseudoreplication
      - file: solutions/variance_shares
      - file: solutions/integrate_or_maximize
      - file: solutions/within_and_between
      - file: solutions/quadrature_by_hand
      - file: solutions/mixed_model_form
      - file: solutions/laplace_error
      - file: solutions/conditional_logistic
      - file: solutions/two_odds_ratios
      - file: solutions/probit_attenuation
      - file: solutions/skaters
      - file: solutions/implied_covariance
      - file: solutions/change_scores
      - file: solutions/milk
      - file: solutions/reading_designs
      - file: solutions/cakes
      - file: solutions/few_items
      - file: solutions/boundary_test
      - file: solutions/influential_clusters
      - file: solutions/referee_report
      - file: solutions/reading_diagnostics
      - file: solutions/polls
      - file: solutions/mathtest
      - file: solutions/baseball
      - file: solutions/poststratification
      - file: solutions/league_table
      - file: solutions/stein
      - file: solutions/spike_and_slab
      - file: solutions/bcg
      - file: solutions/sandwich_by_hand
      - file: solutions/score_equations
      - file: solutions/own_gee
      - file: solutions/exposure
      - file: solutions/rate_ratios
      - file: solutions/birders
      - file: solutions/epilepsy
      - file: solutions/zero_inflation
      - file: solutions/who_dropped_out
      - file: solutions/choosing_correlation
      - file: solutions/few_clusters
      - file: solutions/dropout
      - file: solutions/multiple_imputation
      - file: solutions/which_model
      - file: solutions/second_opinion
      - file: solutions/ticks
      - file: solutions/budget
      - file: solutions/pilot_study
      - file: solutions/simulated_power
  - caption: Appendices
    chapters:
      - file: docs/glossary
      - file: docs/notation
      - file: docs/data
      - file: docs/phrasebook
      - file: docs/library
      - file: docs/formulas
      - file: docs/results
      - file: docs/differences
      - file: docs/accuracy
      - file: docs/speed
      - file: docs/instructors
      - file: docs/marking
      - file: docs/references
