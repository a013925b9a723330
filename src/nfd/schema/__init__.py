"""JSON Schemas of the files that people write, for their editors. They check the shape; `nfd lint` checks more."""
