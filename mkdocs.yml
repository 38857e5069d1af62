site_name: forecastlab
theme:
  name: material
  font: false # the site asks nothing of the network
  features: [navigation.sections, content.code.copy]
use_directory_urls: false # so that site/index.html also opens from the disk
exclude_docs: |
  generate.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to guides:
      - plan-stock.md
      - prices-and-holidays.md
      - forecast-each-week.md
      - sweeps.md
      - networks.md
      - extending.md
      - external.md
      - hydra.md
      - studies.md
  - Reference:
      - Keys and models: keys.md
      - data.md
      - files.md
      - commands.md
      - Python: python.md
      - network-reference.md
      - pretrained.md
      - devices.md
  - Explanations:
      - compare.md
      - models.md
      - metrics.md
      - distribution.md
      - effects.md
      - accuracy.md
      - benchmarks.md
      - montevideo.md
      - attention.md
      - code.md
