from docs.generate.pages import GENERATED

for path, make in GENERATED.items():
    path.write_text(make())
