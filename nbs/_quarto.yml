project:
  type: website
  output-dir: _docs

format:
  html:
    theme: cosmo
    toc: true
    html-math-method: mathml  # needs no script from elsewhere
    include-in-header:
      text: "<style>pre, pre code { font-size: 0.72rem !important; }</style>"
    grid:
      body-width: 1000px

website:
  title: gtl
  page-navigation: true
  sidebar:
    style: docked
    search: true
    contents:
      - index.ipynb
      - section: The course
        contents: 1_course/*.ipynb
      - section: The studies
        contents: 3_studies/*.ipynb
      - section: The toolkit
        contents: 2_toolkit/*.ipynb
      - 4_command_line.ipynb
      - 5_reference.ipynb
