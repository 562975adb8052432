"""A benchmark harness for positive-unlabeled learning.

The public interface is the `bench` command and the plugin API in `bench.api`.
Every other module is internal.
"""
