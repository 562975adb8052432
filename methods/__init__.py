"""The built-in methods, installed as `bench.methods`. A file here is found with no other edit."""
