title: Models for Dependent Data
author: The Models for Dependent Data authors
copyright: ""

repository:
  # The one setting for publishing: the repository's public address on GitHub. It switches on the
  # Binder button, the source links, and links back to the site in downloads and handouts.
  url: ""
  branch: main

execute:
  execute_notebooks: "off" # the tools run notebooks and store their outputs

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

latex:
  use_jupyterbook_latex: false

sphinx:
  extra_extensions:
    - sphinx_exercise
    - sphinx-mathjax-offline
    - tools.sphinx_extension
  recursive_update: true
  config:
    myst_heading_anchors: 4
    math_numfig: false # equations are cited on their own page only
    html_show_copyright: false
    html_theme_options:
      navbar_persistent: [] # the sidebar has the search box
