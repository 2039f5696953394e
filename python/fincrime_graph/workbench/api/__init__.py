"""The endpoints, a module for each page. They reach data through a `Visit` alone."""
