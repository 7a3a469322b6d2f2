triga_test(platform USES triga_platform)
