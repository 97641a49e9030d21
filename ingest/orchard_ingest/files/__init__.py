"""Logger and station files: `reader.read_weather` reads them, `writer.write_flagged` prints."""
