site_name: fewmark
site_description: Label a few images; find the same landmarks in thousands more.
use_directory_urls: false  # so that the built site also opens from a folder
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # it would be loaded from another site
extra_css: [style.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [.ci/docstrings.py]
            docstring_style: null
            heading_level: 3
            members_order: source
            filters: ["!^_"]
            show_source: false
            show_bases: false
            show_labels: false
            show_signature_annotations: true
            separate_signature: true
            line_length: 88

nav:
  - index.md
  - Tutorials:
      - tutorials/photos.md
      - tutorials/volumes.md
      - tutorials/meshes.md
  - Guide:
      - labelling.md
      - locating.md
      - batches.md
      - evaluation.md
      - poor-results.md
      - volumes.md
      - meshes.md
      - correspondence.md
      - measuring.md
      - shapes.md
  - Reference:
      - formats.md
      - images.md
      - python.md
      - glossary.md
  - Background:
      - shape-models.md
      - method.md
      - papers.md
      - accuracy.md
      - performance.md
