"""Run JupyterLab, whose own launcher may be on no PATH."""

from jupyterlab.labapp import main

if __name__ == "__main__":
    main()
