title: Models for Dependent Data
author: The Models for Dependent Data authors
copyright: ""

repository:
  # The repository's address on GitHub, if it is public. It switches on the
  # Binder button, the source links, and links back to the site in the full edition's downloads.
  url: ""
  branch: main

launch_buttons: # shown only when repository.url is set
  binderhub_url: https://mybinder.org
  notebook_interface: jupyterlab

html:
  # The address at which students read the site. Downloads and handouts then link to it, and
  # install the library from it.
  baseurl: ""
  use_multitoc_numbering: true # chapter numbers run on from part to part
  favicon: _static/favicon.svg
  extra_footer: Text under CC BY 4.0, code under the MIT licence.

execute:
  execute_notebooks: "off" # the tools run notebooks and store their outputs

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

latex:
  use_jupyterbook_latex: false

sphinx:
  recursive_update: true
  config:
    # In place of Jupyter Book's list, whose live-code extension throws an error on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_exercise
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinx-mathjax-offline
      - tools.site.sphinx_extension
      - tools.site.typography
    templates_path: [_templates]
    html_context:
      default_mode: auto
      # The source button leads to the half of a page that people edit.
      edit_page_provider_name: GitHub
      edit_page_url_template: "{{ github_url }}/{{ github_user }}/{{ github_repo }}/edit/{{ github_version }}/{{ file_name | replace('.ipynb', '.md') }}"
    myst_heading_anchors: 4
    math_numfig: false # equations are cited on their own page only
    autodoc_typehints: none # the docstrings give the types
    autodoc_member_order: bysource
    autodoc_default_options: {members: true, inherited-members: "BaseException, tuple"}
    default_role: literal
    napoleon_custom_sections: [[Attributes, params_style]]
    napoleon_use_param: false
    napoleon_use_rtype: false
    toc_object_entries_show_parents: hide
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    html_additional_pages: {search: search.html}
    html_sidebars:
      "**": [navbar-logo.html, search-button-field.html, pdf-link.html, sbt-sidebar-nav.html]
    html_use_index: false
    html_domain_indices: false
    html_show_copyright: false
    html_theme_options:
      navbar_persistent: [] # the sidebar has the search box
      use_fullscreen_button: false
