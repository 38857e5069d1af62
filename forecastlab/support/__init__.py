"""What every layer uses: checked settings, the stable names of classes, and safe writing of files."""
