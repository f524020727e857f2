site_name: fastcv
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
exclude_docs: |
  *.py
  __pycache__/
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
markdown_extensions: [pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            extensions: [docs/runtime_docstrings.py]
            heading_level: 3
            separate_signature: true
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - tutorial.md
  - Guides:
      - splitters.md
      - evaluation.md
      - searches.md
      - permutation-tests.md
      - maps.md
      - assessment.md
      - unchanged-code.md
      - cluster.md
  - Reference:
      - api.md
      - compatibility.md
      - accelerated.md
      - settings.md
      - formats.md
      - benchmarks.md
      - changelog.md
  - Development:
      - architecture.md
      - contributing.md
