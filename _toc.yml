format: jb-book
root: index
parts:
  - chapters:
      - file: chapters/preface
  - caption: Chapters
    numbered: 1
    chapters:
      - file: chapters/dependence
      - file: chapters/glmm
      - file: chapters/marginal
      - file: chapters/hierarchical
      - file: chapters/shrinkage
      - file: chapters/gee
      - file: chapters/counts
      - file: chapters/practice
      - file: chapters/choosing
  - caption: Solutions
    chapters:
      - file: solutions/three_measurements
      - file: solutions/mixed_model_form
      - file: solutions/integrate_or_maximize
      - file: solutions/laplace_error
      - file: solutions/probit_attenuation
      - file: solutions/skaters
      - file: solutions/polls
      - file: solutions/mathtest
      - file: solutions/baseball
      - file: solutions/stein
      - file: solutions/spike_and_slab
      - file: solutions/score_equations
      - file: solutions/birders
      - file: solutions/rate_ratios
      - file: solutions/epilepsy
      - file: solutions/choosing_correlation
      - file: solutions/few_clusters
      - file: solutions/dropout
      - file: solutions/ticks
  - caption: Appendices
    chapters:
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
      - file: docs/references
