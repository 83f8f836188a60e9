# micromamba create -f environment.yml && micromamba activate collabskill
name: collabskill
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.15
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
