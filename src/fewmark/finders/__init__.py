"""Point finders: where does the image say that each landmark is, and how surely?"""
