from importlib import import_module

from scripts.generate import ROOT, files

for path, text in files().items():
    path.write_text(text, encoding="utf-8")

# It imports the package, which may work only now that its generated files are current.
reference = import_module("scripts.generate.api_reference").text()
(ROOT / "docs/api-reference.md").write_text(reference, encoding="utf-8")
